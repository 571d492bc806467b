"""Who made a commit, when and why, and what it changed."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple, cast

from evalpin.errors import Undecided
from evalpin.git.repository import Repository, split_paths


class CommitInfo(NamedTuple):
    sha: str
    author: str
    time: datetime
    subject: str

    def plain(self) -> "PlainCommit":
        """For the cache."""
        return self.sha, self.author, self.time.timestamp(), self.subject


PlainCommit = tuple[str, str, float, str]
# A commit and one of its parents; empty text in place of the parent of a root.
Edge = tuple[str, str]
# By path from the repository's top: its blob before and after, or empty text where there is no file.
Touched = dict[str, tuple[str, str]]


def from_plain(plain: PlainCommit) -> CommitInfo:
    sha, author, time, subject = plain
    return CommitInfo(sha, author, datetime.fromtimestamp(time, UTC), subject)


def describe(repository: Repository, sha: str) -> CommitInfo:
    from dulwich.objects import Commit

    raw = repository.read(sha)
    if raw is None:
        raise Undecided(f"commit {sha[:7]} is not in this clone", hint=repository.fetch_hint())
    commit = cast(Commit, Commit.from_raw_string(Commit.type_num, raw))
    author, subject = (
        text.decode(errors="replace")
        for text in (commit.author.partition(b" <")[0], commit.message.partition(b"\n")[0])
    )
    return CommitInfo(sha, author, datetime.fromtimestamp(commit.commit_time, UTC), subject)


def ancestry(repository: Repository, *arguments: str) -> dict[str, list[str]]:
    """The commits that `git rev-list` gives, each with its parents: newest first, none after a parent."""
    lines = repository.text("rev-list", "--parents", "--date-order", *arguments).splitlines()
    return {sha: parents for sha, *parents in map(str.split, lines)}


def cut_off(repository: Repository) -> list[str]:
    """The commits whose parents a shallow clone hides."""
    return (repository.common_dir / "shallow").read_text("ascii").split() if repository.shallow else []


def touched(repository: Repository, edges: Sequence[Edge], paths: Iterable[str]) -> dict[Edge, Touched]:
    """The files at or below `paths` that differ along each edge."""
    if not edges:
        return {}
    options = ("--stdin", "--always", "--root", "-r", "--raw", "-z", "--no-renames", "--no-abbrev")
    given = "".join(f"{child} {parent}".rstrip() + "\n" for child, parent in edges).encode()
    listing = repository.git("diff-tree", *options, "--", *(path or "." for path in paths), stdin=given)
    found: list[Touched] = []
    entries = iter(split_paths(listing))
    for entry in entries:
        if entry.startswith(":"):
            old, new = (blob if blob.strip("0") else "" for blob in entry.split()[2:4])
            found[-1][next(entries)] = old, new
        else:
            found.append({})
    return dict(zip(edges, found, strict=True))
