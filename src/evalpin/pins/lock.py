"""`evals/pins.lock`: its format, and reading it."""

from typing import Literal, TypedDict

from evalpin.errors import EvalpinError
from evalpin.files.shapes import Count, Digest, Positive, check, check_format
from evalpin.files.text import conflicted
from evalpin.git.snapshot import Snapshot
from evalpin.pins.suite import SuitePins

LOCK = "evals/pins.lock"
LOCK_FORMAT = 1


class LockedJudge(TypedDict):
    version: Positive
    pin: Digest


class Lock(TypedDict):
    format: Literal[1]
    scheme: Literal["sha256-canonical-1"]
    version: Positive
    cases: Count
    pins: SuitePins
    judges: dict[str, LockedJudge]
    rubrics: dict[str, Digest]
    files: dict[str, str]


class ConflictedLock(EvalpinError):
    status = 1


def read_lock(snapshot: Snapshot) -> Lock | None:
    return snapshot.parsed(LOCK, parse_lock)


def parse_lock(text: str, path: str) -> Lock:
    from evalpin.files.toml_text import line_of, parse_toml

    if conflicted(text):
        line = text.count("\n", 0, text.index("<<<<<<< ")) + 1
        raise ConflictedLock(
            f"{path}:{line}: the lock holds merge conflict markers",
            hint=f"run `evalpin lock`, then `git add {LOCK}`",
        )
    try:
        data = parse_toml(text, path)
    except EvalpinError as error:
        raise _damaged(error) from None
    check_format(data, LOCK_FORMAT, path)
    try:
        return check(Lock, data, lambda trail: f"{path}:{line_of(text, trail)}")
    except EvalpinError as error:
        raise _damaged(error) from None


def _damaged(error: EvalpinError) -> EvalpinError:
    return EvalpinError(error.message, hint=f"the lock is damaged: delete {LOCK}, then run `evalpin lock`")


def file_entry(count: int, digest: str) -> str:
    """A case file's line in the lock. It tells a reviewer where to look, and decides nothing."""
    return f"{count} {digest[:16]}"
