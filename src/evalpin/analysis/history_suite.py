"""The suite's versions, from the commits that changed its lock."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from evalpin.errors import EvalpinError
from evalpin.git.commits import CommitInfo, ancestry, cut_off, describe, from_plain
from evalpin.git.project import Project
from evalpin.git.snapshot import Snapshot
from evalpin.git.stored import Commit
from evalpin.git.worktree import WorkTree
from evalpin.pins.drift import Changes, changes
from evalpin.pins.lock import LOCK, Lock, parse_lock, read_lock
from evalpin.pins.suite import Suite


class Version(NamedTuple):
    number: int
    pin: str
    cases: int
    # None for a lock that is not committed yet.
    commit: CommitInfo | None
    # The version that the changes are counted from; None for the first.
    since: int | None
    # By `cases`, `judges` and `rubrics`. `case files` stands in where a commit's cases are not its lock's.
    parts: dict[str, Changes]


class Versions(NamedTuple):
    # Oldest first.
    versions: list[Version]
    total: int
    # Whether a shallow clone hides older ones.
    hidden: bool


def suite_versions(project: Project, last: int | None = None) -> Versions:
    repository = project.repository
    head, boundary = repository.find("HEAD"), cut_off(repository)
    steps: list[tuple[str, str]] = []
    if head:
        key = f"versions:{project.prefix!a}:{head}:{boundary}"
        steps = project.cache.memo(key, lambda: _steps(project, head))
    tree, committed = WorkTree(project), Commit(project, head) if head else None
    lock, old = _lock(tree), _lock(committed)
    pending = []
    if lock and (not old or old["pins"] != lock["pins"]):
        pending = [_version(_compare(committed, tree), None)]
    shown = steps[max(0, len(steps) + len(pending) - last) :] if last else steps
    parents = dict(shown)

    def measure(shas: list[str]) -> Iterator[tuple[Any, Any]]:
        for sha in shas:
            before = Commit(project, parents[sha]) if parents[sha] else None
            yield _compare(before, Commit(project, sha)), describe(repository, sha).plain()

    keys = {sha: f"version:{project.prefix!a}:{sha}:{parent}" for sha, parent in shown}
    found = project.cache.memo_each(keys, measure).values()
    versions = [_version(plain, from_plain(commit)) for plain, commit in found]
    return Versions(versions + pending, len(steps) + len(pending), bool(boundary))


def _version(plain: Any, commit: CommitInfo | None) -> Version:
    number, pin, cases, since, parts = plain
    return Version(number, pin, cases, commit, since, {part: Changes(*ids) for part, ids in parts.items()})


def _lock(snapshot: Snapshot | None) -> Lock | None:
    with suppress(EvalpinError):
        return read_lock(snapshot) if snapshot else None
    return None


def _steps(project: Project, head: str) -> list[tuple[str, str]]:
    """Each commit whose lock names a suite that no parent's does, with the commit of the lock before it."""
    repository, path = project.repository, project.prefix + LOCK
    steps = []
    # For each commit, the pin in force and the commit that set it: a damaged lock sets none.
    standing: dict[str, tuple[str, str]] = {}
    for sha, parents in reversed(ancestry(repository, head, "--", path).items()):
        earlier = [standing[parent] for parent in parents if parent in standing]
        data = repository.read(f"{sha}:{path}")
        if data is None and (commit := Commit(project, sha)).has(LOCK):
            # Says what a partial clone lacks.
            data = commit.read(LOCK)
        try:
            text = (data or b"").decode("utf-8-sig", "replace")
            pin = parse_lock(text, LOCK)["pins"]["suite"]
        except EvalpinError:
            standing |= {sha: earlier[0]} if earlier else {}
            continue
        standing[sha] = next((each for each in earlier if each[0] == pin), (pin, sha))
        if standing[sha][1] == sha:
            steps.append((sha, earlier[0][1] if earlier else ""))
    return steps


def _compare(before: Snapshot | None, after: Snapshot) -> tuple[Any, ...]:
    old, new = _lock(before), _lock(after)
    if new is None:
        raise EvalpinError(f"{LOCK} cannot be read at {after.name}", hint="run `git fsck`")
    parts: dict[str, Changes] = {}
    if before and old:
        if old["pins"]["cases"] != new["pins"]["cases"]:
            files = changes(old["files"], new["files"])
            was = _digests(before, old, files.removed + files.edited)
            now = _digests(after, new, files.added + files.edited)
            parts = {"case files": files} if was is None or now is None else {"cases": changes(was, now)}
        parts["judges"] = changes(*({n: j["pin"] for n, j in lock["judges"].items()} for lock in (old, new)))
        parts["rubrics"] = changes(old["rubrics"], new["rubrics"])
    plain = {part: tuple(found) for part, found in parts.items() if found}
    return new["version"], new["pins"]["suite"], new["cases"], old and old["version"], plain


def _digests(snapshot: Snapshot, lock: Lock, paths: list[str]) -> dict[str, Any] | None:
    """Of the cases in these files, if they are the ones that were locked."""
    with suppress(EvalpinError, KeyError):
        suite = Suite(snapshot)
        if suite.pins["cases"] == lock["pins"]["cases"]:
            return suite.index.digests(paths)
    return None
