"""Files into git objects and back out, through a scratch index: the user's own is never touched."""

import os
from collections.abc import Iterator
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


def keep_uncommitted(project: Project, head: str | None, paths: list[str], name: str) -> str:
    """A commit of `head` with these files as they are on disk, kept alive by a private ref."""
    repository = project.repository
    with _scratch_index(project) as env:
        repository.git(*_WHOLE_INDEX, "read-tree", head or "--empty", env=env)
        listed = b"".join(os.fsencode(project.prefix + path) + b"\0" for path in paths)
        update = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
        repository.git(*_WHOLE_INDEX, "-c", "core.safecrlf=false", *update, stdin=listed, env=env)
        tree = repository.text(*_WHOLE_INDEX, "write-tree", env=env)
    parent = ("-p", head) if head else ()
    commit = repository.text(
        "commit-tree", "--no-gpg-sign", *parent, "-m", f"Files of {name}", tree, env=_AUTHOR
    )
    repository.git("update-ref", PRIVATE_REFS + name, commit)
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
