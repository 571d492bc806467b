"""Writing the lock, and naming the suite's version."""

import re
from contextlib import suppress
from typing import NamedTuple

from evalpin.errors import EvalpinError
from evalpin.files.text import conflicted, decode
from evalpin.files.write import write_whole
from evalpin.git.ignored import ignore_rules, ignored_files
from evalpin.git.project import Project
from evalpin.git.snapshot import blob_id, parsed_key
from evalpin.pins.lock import LOCK, Lock, LockedJudge, file_entry, parse_lock, read_lock
from evalpin.pins.suite import Suite
from evalpin.suite.layout import CASE_SUFFIXES, CASES

_HEADER = "# Written by `evalpin lock`, which also resolves a merge conflict here.\n"
# The other parent of the commit in the making.
_INCOMING = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REBASE_HEAD")


class Locked(NamedTuple):
    lock: Lock
    written: bool


def lock_suite(suite: Suite) -> Locked:
    """Bring the lock of a work tree's suite up to date."""
    from evalpin.pins.drift import remember_cases, untraced_error

    summary, snapshot = suite.summary, suite.snapshot
    if error := untraced_error(summary):
        raise error
    if not summary["count"]:
        raise _no_cases(suite.project)
    if not snapshot.has(LOCK) and (rule := ignore_rules(suite.project, [LOCK]).get(LOCK)):
        raise EvalpinError(
            f"{rule} makes git ignore {LOCK}, which must be committed",
            hint="add the line `!**/evals/**/*.lock` to .gitignore, or narrow that rule",
        )
    text = snapshot.text(LOCK) if snapshot.has(LOCK) else ""
    present = None if conflicted(text) else read_lock(snapshot)
    parents = _parents(suite.project)
    if present is None:
        parents += _sides(text)

    pins = summary["pins"]
    # A lock that is right keeps its numbers: they may stem from a conflict of which no other trace is left.
    kept = present if present and present["pins"] == pins else None
    judges: dict[str, LockedJudge] = {}
    for name, judge in summary["judges"].items():
        earlier = [lock["judges"][name] for lock in parents if name in lock["judges"]]
        version = _version(judge["pin"], [(each["version"], each["pin"]) for each in earlier])
        if kept and name in kept["judges"]:
            version = max(version, kept["judges"][name]["version"])
        judges[name] = {"version": version, "pin": judge["pin"]}
    version = _version(pins["suite"], [(lock["version"], lock["pins"]["suite"]) for lock in parents])
    lock: Lock = {
        "format": 1,
        "scheme": "sha256-canonical-1",
        "version": max(version, kept["version"] if kept else 0),
        "cases": summary["count"],
        "pins": pins,
        "judges": judges,
        "rubrics": summary["rubrics"],
        "files": {
            path: file_entry(len(file.lines), file.digest) for path, file in sorted(suite.index.files.items())
        },
    }
    remember_cases(suite, lock, parents[0] if parents else None)
    if lock != present:
        import tomli_w

        data = (_HEADER + tomli_w.dumps(lock)).encode()
        write_whole(suite.project.inside(LOCK), data)
        suite.project.cache.put({_cache_key(data): lock})
    return Locked(lock, lock != present)


def _no_cases(project: Project) -> EvalpinError:
    hidden = [
        path for path in ignored_files(project, [f"{CASES}/**"]) if path.lower().endswith(CASE_SUFFIXES)
    ]
    for path, rule in ignore_rules(project, hidden[:1]).items():
        return EvalpinError(
            f"the suite has no cases: {rule} makes git ignore {path}", hint="narrow that rule"
        )
    return EvalpinError("the suite has no cases", hint="add a file such as evals/cases/golden/cases.yaml")


def _version(pin: str, earlier: list[tuple[int, str]]) -> int:
    """The number that a parent has for this pin, else one above all of theirs."""
    same = [version for version, known in earlier if known == pin]
    return max(same) if same else max((version for version, _ in earlier), default=0) + 1


def _parents(project: Project) -> list[Lock]:
    repository = project.repository
    # REBASE_HEAD can outlive its rebase.
    rebasing = any((repository.git_dir / folder).exists() for folder in ("rebase-merge", "rebase-apply"))
    names = [
        name
        for name in _INCOMING
        if (repository.git_dir / name).exists() and (rebasing or name != "REBASE_HEAD")
    ]
    locks = []
    for name in ("HEAD", *names):
        if data := repository.read(f"{name}:{project.prefix}{LOCK}"):
            locks += _committed(project, data)
    return locks


def _committed(project: Project, data: bytes) -> list[Lock]:
    text = decode(data, LOCK)
    try:
        return [project.cache.memo(_cache_key(data), lambda: parse_lock(text, LOCK))]
    except EvalpinError:
        return _sides(text)


def _cache_key(data: bytes) -> str:
    """Where `read_lock` looks for a lock with these bytes."""
    return parsed_key(parse_lock, blob_id(len(data), [data]))


def _sides(text: str) -> list[Lock]:
    """The locks that can be read in a text: both sides, where it is conflicted."""
    hunk = re.compile(r"^<{7}.*?\n(.*?)(?:^\|{7}.*?)?^={7}\n(.*?)^>{7}.*?(?:\n|\Z)", re.MULTILINE | re.DOTALL)
    locks = []
    for side in (
        {hunk.sub(r"\1", text), hunk.sub(r"\2", text)} if conflicted(text) else [text] if text else []
    ):
        with suppress(EvalpinError):
            locks.append(parse_lock(side, LOCK))
    return locks
