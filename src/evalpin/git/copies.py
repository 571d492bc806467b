"""Files into git objects and back out, through a scratch index: the user's own is never touched."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from evalpin.files.write import SCRATCH_SUFFIX
from evalpin.git.project import Project
from evalpin.git.stored import Commit

PRIVATE_REFS = "refs/evalpin/"
_WHOLE_INDEX = (
    "-c",
    "core.splitIndex=false",
    "-c",
    "core.sparseCheckout=false",
    "-c",
    "core.fsmonitor=false",
)
_AUTHOR = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "evalpin"), ("EMAIL", "evalpin@localhost"))
}


@contextmanager
def _scratch_index(project: Project) -> Iterator[dict[str, str]]:
    project.local.mkdir(exist_ok=True)
    path = project.local / f"index-{os.urandom(6).hex()}{SCRATCH_SUFFIX}"
    try:
        yield {"GIT_INDEX_FILE": str(path)}
    finally:
        with suppress(OSError):
            path.unlink()


def commit_files(
    project: Project,
    message: str,
    on_disk: Iterable[str],
    entries: Iterable[bytes] = (),
    parent: str | None = None,
) -> str:
    """A commit that nothing refers to: `parent`'s files, then `entries` as `ls-tree` lists them, then files on disk."""
    repository = project.repository
    paths = (os.fsencode(project.prefix + path) for path in on_disk)
    with _scratch_index(project) as env:
        repository.git(*_WHOLE_INDEX, "read-tree", parent or "--empty", env=env)
        for options, lines in (
            (("-z", "--index-info"), entries),
            (("--add", "--remove", "--replace", "-z", "--stdin"), paths),
        ):
            if stdin := b"".join(line + b"\0" for line in lines):
                repository.git(
                    *_WHOLE_INDEX, "-c", "core.safecrlf=false", "update-index", *options, stdin=stdin, env=env
                )
        tree = repository.text(*_WHOLE_INDEX, "write-tree", env=env)
    parents = ("-p", parent) if parent else ()
    return repository.text("commit-tree", "--no-gpg-sign", *parents, "-m", message, tree, env=_AUTHOR)


def keep_uncommitted(project: Project, head: str | None, paths: list[str], name: str) -> str:
    """A commit of `head` with these files as they are on disk, kept alive by a private ref."""
    commit = commit_files(project, f"Files of {name}", paths, parent=head)
    project.repository.git("update-ref", PRIVATE_REFS + name, commit)
    return commit


def copy_out(commit: Commit, into: Path) -> Path:
    """Write the project's files at `commit` below `into`, as a checkout would. Returns the copy's root."""
    project = commit.project
    git = project.repository.git
    with _scratch_index(project) as env:
        git(*_WHOLE_INDEX, "read-tree", commit.sha, env=env)
        listed = git(*_WHOLE_INDEX, "ls-files", "-z", "--", project.prefix or ".", env=env)
        git(
            *_WHOLE_INDEX,
            f"--work-tree={into}",
            "checkout-index",
            "-f",
            "-z",
            "--stdin",
            stdin=listed,
            env=env,
        )
    return into / project.prefix
