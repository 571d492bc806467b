"""What a commit in the making or a push changes."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from evalpin.errors import EvalpinError
from evalpin.git.repository import Repository, run_git, split_paths

# Without renames git compares ids alone, and reads no file's content.
_NAMES = ("--name-only", "-z", "--no-renames", "--ignore-submodules=none")
_NOT_CODE = ("refs/evalpin/", "refs/notes/")


class Change(NamedTuple):
    # None for the index.
    commit: str | None
    # The ref that is pushed; empty for the index.
    ref: str
    # For each state that it builds on, the paths that differ. With no such state, everything is new.
    differences: list[list[str]]


class BareRepository(Repository):
    """It has no files to commit, but can push."""

    def __init__(self, folder: Path) -> None:
        self.top = self.git_dir = self.common_dir = folder


def staged(repository: Repository, index: dict[str, str], also: Iterable[str] = ()) -> Change:
    paths = split_paths(repository.git("diff", "--cached", *_NAMES, env=index))
    return Change(None, "", [[*paths, *also]])


def pushed(repository: Repository, remote: str, updates: Iterable[tuple[str, str, str]]) -> Iterator[Change]:
    """`updates` holds the new object, the remote ref and its old object. Deletions have no commit."""
    for new, ref, old in updates:
        if ref.startswith(_NOT_CODE) or not (tip := repository.find(new)):
            continue
        try:
            differences = [
                split_paths(repository.git("diff-tree", "-r", *_NAMES, base, tip))
                for base in _bases(repository, remote, tip, repository.find(old))
            ]
        except EvalpinError:
            # A treeless clone may lack the old trees.
            differences = []
        if all(differences):
            yield Change(tip, ref.removeprefix("refs/heads/").removeprefix("refs/tags/"), differences)


def _bases(repository: Repository, remote: str, tip: str, old: str | None) -> list[str]:
    """The commits on the remote that `tip` builds on."""
    if old and not run_git(repository.top, "merge-base", "--is-ancestor", old, tip).returncode:
        return [old]
    known = [f"--remotes={remote}", *([old] if old else [])]
    listed = repository.text("rev-list", "--boundary", tip, "--not", *known, "--").split()
    return [sha[1:] for sha in listed if sha.startswith("-")] if listed else [old or tip]


def find_files(
    repository: Repository, change: Change, index: dict[str, str], patterns: Iterable[str]
) -> dict[str, str]:
    """The files that match a pattern below any folder, each with a text that changes with its content."""
    place = ("-z", "--", *(f":(glob)**/{pattern}" for pattern in patterns))
    if change.commit is None:
        listing = repository.git("--no-literal-pathspecs", "ls-files", "--stage", *place, env=index)
        return {path: head for head, _, path in (entry.partition("\t") for entry in split_paths(listing))}
    # `git ls-tree` takes no globs.
    empty = repository.text("hash-object", "-t", "tree", "--stdin")
    entries = split_paths(
        repository.git("--no-literal-pathspecs", "diff-tree", "-r", empty, change.commit, *place)
    )
    return dict(zip(entries[1::2], entries[::2], strict=True))
