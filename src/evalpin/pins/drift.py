"""What differs between a suite and its lock."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from evalpin.errors import EvalpinError
from evalpin.pins.lock import LOCK, ConflictedLock, Lock, file_entry, read_lock
from evalpin.pins.suite import UNTRACED, Suite, Summary


class Problem(NamedTuple):
    """One finding of `verify`. `kind` is stable, for scripts."""

    kind: str
    message: str
    hint: str


class Changes(NamedTuple):
    added: list[str]
    removed: list[str]
    edited: list[str]

    def __bool__(self) -> bool:
        return bool(self.added or self.removed or self.edited)

    def words(self, most: int = 8) -> str:
        return "; ".join(f"{verb} {listed(names, most)}" for verb, names in self._asdict().items() if names)


def listed(names: list[str], most: int = 8) -> str:
    shown = ", ".join(f"`{name}`" for name in names[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")


def changes(before: Mapping[str, Any], after: Mapping[str, Any]) -> Changes:
    return Changes(
        sorted(after.keys() - before.keys()),
        sorted(before.keys() - after.keys()),
        sorted(name for name in before.keys() & after.keys() if before[name] != after[name]),
    )


class Drift(NamedTuple):
    lock: Lock | None
    # By part (`cases`, `judges`, `rubrics`), for those whose pin differs.
    parts: dict[str, Changes]
    problems: list[Problem]


def untraced_error(summary: Summary) -> EvalpinError | None:
    count, first = summary["untraced"]
    if not count:
        return None
    others = f" (nor have {count - 1:,} more)" if count > 1 else ""
    return EvalpinError(
        f"{first[0][1]}: case `{first[0][0]}` has no trace_id{others}",
        hint=f"add the id of the trace that it came from, or list the case in {UNTRACED}, "
        "or set `require_trace_id = false` under [cases] in evals/evalpin.toml",
    )


def current_lock(suite: Suite) -> Lock | None:
    """The lock, if it is this suite's."""
    try:
        lock = read_lock(suite.snapshot)
    except ConflictedLock:
        return None
    return lock if lock and lock["pins"] == suite.pins else None


def find_drift(suite: Suite) -> Drift:
    from evalpin.git.stored import Commit, Index

    summary = suite.summary
    problems = (
        [Problem("untraced", error.message, error.hint or "")] if (error := untraced_error(summary)) else []
    )
    hint = "run `evalpin lock`"
    if isinstance(suite.snapshot, Index | Commit):
        hint += f", then `git add {suite.project.prefix}evals`"
    try:
        lock = read_lock(suite.snapshot)
    except ConflictedLock as conflict:
        return Drift(None, {}, [*problems, Problem("lock_conflict", conflict.message, conflict.hint or "")])
    if lock is None:
        return Drift(
            None, {}, [*problems, Problem("no_lock", f"there is no {LOCK} in {suite.snapshot.name}", hint)]
        )

    pins, locked = summary["pins"], lock["pins"]
    parts: dict[str, Changes] = {}
    words: dict[str, str] = {}
    if pins["cases"] != locked["cases"]:
        files = changes(
            lock["files"], {path: file_entry(len(f.lines), f.digest) for path, f in suite.index.files.items()}
        )
        before = _locked_cases(suite, lock, files.removed + files.edited)
        parts["cases"] = (
            changes({}, {})
            if before is None
            else changes(before, suite.index.digests(files.added + files.edited))
        )
        words["cases"] = parts["cases"].words() or files.words()
    if pins["judges"] != locked["judges"]:
        parts["judges"] = changes(
            *({name: j["pin"] for name, j in side["judges"].items()} for side in (lock, summary))
        )
    if pins["rubrics"] != locked["rubrics"]:
        parts["rubrics"] = changes(lock["rubrics"], summary["rubrics"])
    for part, changed in parts.items():
        detail = words.get(part) or changed.words() or "their pin differs"
        problems.append(
            Problem(
                f"stale_{part}", f"{part} changed since suite v{lock['version']} was locked: {detail}", hint
            )
        )
    if pins != locked and not parts:
        problems.append(
            Problem("stale_suite", f"the suite's pin in {LOCK} is not the one of its parts", hint)
        )
    return Drift(lock, parts, problems)


def remember_cases(suite: Suite, lock: Lock, committed: Lock | None) -> None:
    """Keep the digests of newly locked files, so that `status` can name their cases before they are committed."""
    old = committed["files"] if committed else {}
    fresh = {f"locked:{entry}": path for path, entry in lock["files"].items() if old.get(path) != entry}
    known = suite.project.cache.get(list(fresh))
    suite.project.cache.put(
        {key: suite.index.files[path].lines for key, path in fresh.items() if key not in known}
    )


def _locked_cases(suite: Suite, lock: Lock, paths: list[str]) -> dict[str, Any] | None:
    """The digests that the cases in these files had when locked, if they can still be found."""
    from evalpin.pins.case_index import line_digests, line_id
    from evalpin.pins.search import nearby_suites

    wanted = {f"locked:{lock['files'][path]}" for path in paths}
    found = suite.project.cache.get(list(wanted))
    earlier = nearby_suites(suite.project, lock["pins"]["suite"])
    while len(found) < len(wanted):
        if (other := next(earlier, None)) is None:
            return None
        for file in other.index.files.values():
            if (key := f"locked:{file_entry(len(file.lines), file.digest)}") in wanted:
                found[key] = file.lines
    return {line_id(line): line_digests(line) for lines in found.values() for line in lines}
