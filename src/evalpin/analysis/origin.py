"""Where a case came from, what was done to it since, and how it has fared."""

from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import quote

from evalpin.analysis.history import marks_of
from evalpin.errors import EvalpinError, Undecided
from evalpin.files.shapes import suggest
from evalpin.git.commits import CommitInfo, cut_off, from_plain
from evalpin.git.project import Project
from evalpin.git.stored import Commit
from evalpin.git.worktree import WorkTree
from evalpin.pins.diff import FieldChange, case_fields, field_changes
from evalpin.pins.suite import Suite
from evalpin.runs.store import Listed, list_runs, loose_thresholds, outcomes_of
from evalpin.suite.cases import Case

# Among this many times as many of the newest runs, those that have the case are looked for.
_LOOK_BACK = 10


class Event(NamedTuple):
    # `added`, `edited`, `moved`, `renamed` or `removed`; `unreadable` for a commit whose file does not parse;
    # `present` where a shallow clone's history ends.
    kind: str
    # None for the work tree.
    commit: CommitInfo | None
    path: str
    # The path before a move, or the id before a rename.
    was: str
    fields: list[FieldChange]


class Showing(NamedTuple):
    """The case in one run."""

    run: Listed
    outcomes: str
    marks: list[str]
    # Since the last run that had it: `agent`, `case`, `judges`, `rubrics`, `threshold`.
    changed: list[str]


class Origin(NamedTuple):
    id: str
    # None if it is no longer in the suite.
    case: Case | None
    trace_id: str | None
    trace_url: str | None
    # Both oldest first.
    events: list[Event]
    runs: list[Showing]
    # What to type, if a shallow clone hides the commit that added it.
    hidden: str | None
    damaged: list[EvalpinError]


def trace_link(pattern: str, trace_id: str) -> str:
    """`pattern` with the id for `{trace_id}`, `{id}` or `{}`, or else at its end."""
    slot = next((slot for slot in ("{trace_id}", "{id}", "{}") if slot in pattern), None)
    quoted = quote(trace_id, safe="")
    return pattern.replace(slot, quoted) if slot else pattern + quoted


def _find(suite: Suite, name: str) -> Case | None:
    start = name + "\0"
    for path, file in suite.index.files.items():
        if any(line.startswith(start) for line in file.lines):
            return suite.index.cases([path])[name]
    return None


def find_origin(project: Project, name: str, runs: int) -> Origin:
    repository, suite = project.repository, Suite(WorkTree(project))
    _ = suite.summary
    case, head = _find(suite, name), repository.find("HEAD")
    events: list[Event] = []
    then: Any = None
    if head:
        key = f"origin:{project.prefix!a}:{head}:{cut_off(repository)}:{name!a}:{suite.config.get('cases')!a}"
        then, plain = project.cache.memo(key, lambda: _committed(suite, head, name))
        events = [
            Event(kind, from_plain(commit), path, was, [FieldChange(*field) for field in fields])
            for kind, commit, path, was, fields in plain
        ]
    events += _uncommitted(suite, case, then)
    if not events:
        if repository.shallow:
            raise Undecided(f"no case `{name}` is in this shallow clone", hint=repository.fetch_hint())
        raise EvalpinError(
            f"there is no case `{name}`, now or in this branch's history",
            hint=suggest(name, suite.index.digests()),
        )
    trace = case.notes.get("trace_id") if case else None
    pattern = suite.config.get("cases", {}).get("trace_url")
    listing = list_runs(project)
    return Origin(
        name,
        case,
        trace,
        trace_link(pattern, trace) if pattern and trace else None,
        events,
        _showings(project, listing.runs, name, runs),
        repository.fetch_hint() if any(event.kind == "present" for event in events) else None,
        listing.damaged,
    )


def _committed(today: Suite, head: str, name: str) -> tuple[Any, list[Any]]:
    """The path and fields of the case at `head`, if it is there, and its events up to then."""
    from evalpin.analysis.origin_files import Sighting
    from evalpin.analysis.origin_walk import Walk

    project, commit = today.project, Commit(today.project, head)
    case, roots, settings = None, today.layout.roots, today.config.get("cases", {})
    path, fields = None, None
    with suppress(EvalpinError):
        suite = Suite(commit)
        if case := _find(suite, name):
            path, fields, settings = case.path, case_fields(suite, case), suite.config.get("cases", {})
    # Before evalpin is adopted, or while another file is broken, the commit has the file and no suite.
    if path is None and (now := _find(today, name)) and commit.has(now.path):
        path = now.path
    walk = Walk(project, head, roots, list(case.fixtures.values()) if case else [])
    seen = None
    if path:
        with suppress(EvalpinError):
            like = Sighting(name, project.prefix + path, commit.key(path), settings, {})
            seen = walk.files.find(like, like.path, like.blob, settings)
    then = seen and (path, fields or seen.fields, fields is not None)
    return then, walk.events(head, name, seen, settings)


def _uncommitted(suite: Suite, case: Case | None, then: Any) -> list[Event]:
    if case is None:
        return [Event("removed", None, then[0], "", [])] if then else []
    if not then:
        return [Event("added", None, case.path, "", [])]
    path, before, with_fixtures = then
    ignored = {"group"} if with_fixtures else {"group", "fixtures"}
    old, new = (
        {name: value for name, value in fields.items() if name not in ignored}
        for fields in (before, case_fields(suite, case))
    )
    events = [Event("moved", None, case.path, path, [])] if path != case.path else []
    edits = field_changes(old, new)
    return events + ([Event("edited", None, case.path, "", edits)] if edits else [])


def _showings(project: Project, runs: list[Listed], name: str, most: int) -> list[Showing]:
    found: list[tuple[Listed, tuple[str, str]]] = []
    for run in reversed(runs[-_LOOK_BACK * most :]):
        if len(found) <= most and (entry := outcomes_of(project, [run])[0].get(name)):
            found.append((run, entry))
    showings = []
    previous: dict[str, str] = {}
    for run, (outcomes, digests) in reversed(found):
        pins = run.header["pins"]
        now = {"agent": pins["agent"], "case": digests, "judges": pins["judges"], "rubrics": pins["rubrics"]}
        now["threshold"] = "".join(loose_thresholds(run.header))
        showings.append(Showing(run, outcomes, marks_of(run), [p for p in previous if previous[p] != now[p]]))
        previous = now
    return showings[-most:]
