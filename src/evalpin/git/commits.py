"""Who made a commit, when and why."""

from datetime import UTC, datetime
from typing import NamedTuple, cast

from evalpin.errors import Undecided
from evalpin.git.repository import Repository


class CommitInfo(NamedTuple):
    sha: str
    author: str
    time: datetime
    subject: str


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
