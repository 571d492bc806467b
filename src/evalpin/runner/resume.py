"""Finding a run to go on with, and checking that it would still measure the same thing."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, cast

import jiter

from evalpin.errors import EvalpinError
from evalpin.git.project import Project
from evalpin.pins.agent import AgentCode, agent_pin
from evalpin.pins.drift import listed
from evalpin.pins.suite import Suite
from evalpin.runner.plan import Assignment, Plan
from evalpin.runner.trials import Alike
from evalpin.runs.journal import Started, place_of, unfinished
from evalpin.runs.record import JUDGE, Header, Record
from evalpin.runs.scores import Graded, is_whole
from evalpin.runs.store import find_run, list_runs

NEWEST = "latest"
RESUMABLE = ("run", "merge")


def start_of(project: Project, header: Header, plan: Plan, timeout: float | None) -> Started:
    return {
        "place": place_of(project),
        "header": header,
        "private": plan.private,
        "timeout": timeout,
        "assignments": _stored(plan),
    }


def _stored(plan: Plan) -> dict[str, list[Any]] | None:
    if plan.assignments is None:
        return None
    # Cases share these, which counts in a suite of 100,000.
    lists = {
        each: [each.trials, None if each.judges is None else sorted(each.judges)]
        for each in set(plan.assignments.values())
    }
    return {name: lists[each] for name, each in plan.assignments.items()}


def plan_of(started: Started) -> Plan:
    header, stored = started["header"], started["assignments"]
    selection = header["selection"]
    shared = cache(Assignment)
    assignments = {
        name: shared(trials, None if judges is None else frozenset(judges))
        for name, (trials, judges) in (stored or {}).items()
    }
    return Plan(
        header["name"],
        header["trials"],
        selection["pick"],
        None if stored is None else assignments,
        selection.get("stage"),
        started["private"],
        _shard(header),
    )


def _shard(header: Header) -> tuple[int, int] | None:
    shard = header["selection"].get("shard")
    return (shard[0], shard[1]) if shard else None


def _results(path: Path) -> dict[str, Graded]:
    """Of a record that was checked. A whole one of 100,000 cases takes 150 MB, which the suite will need."""
    alike = Alike()

    def shrink(found: dict[str, Any]) -> object:
        is_case = isinstance(found.get("digests"), list) and "outcomes" in found
        return alike(found["outcomes"], found["graders"]) if is_case else found

    # The few ids that it keeps from the check lie all over that memory, and hold it.
    jiter.cache_clear()
    return cast(dict[str, Graded], json.loads(path.read_bytes(), object_hook=shrink)["cases"])


def _from_record(project: Project, recorded: Header, cases: dict[str, Graded]) -> Started:
    """A record says all that its journal did, so it can be finished on another machine."""
    from evalpin.runs.merge import WITHOUT_SHARD

    header = cast(Header, {key: value for key, value in recorded.items() if key != "cases"})
    header["notes"] = [note for note in header["notes"] if not note.startswith(WITHOUT_SHARD)]
    shared = cache(Assignment)
    assignments = {
        name: shared(
            len(outcomes), frozenset(judge for judge in header["judges"] if JUDGE + judge in graders)
        )
        for name, (outcomes, graders) in cases.items()
    }
    return start_of(project, header, Plan(assignments=assignments), None)


def has_gaps(record: Record) -> bool:
    return not all(is_whole(case["outcomes"]) for case in record["cases"].values())


def _fits(header: Header, plan: Plan) -> bool:
    """Whatever the command line says beside --resume must be true of the run."""
    return (
        plan.name in (Plan().name, header["name"])
        and plan.trials in (None, header["trials"])
        and plan.shard in (None, _shard(header))
        and (not plan.pick or sorted(plan.pick) == header["selection"]["pick"])
    )


def _open_runs(project: Project, name: str) -> Iterator[Started]:
    """Newest first."""
    journal = {each["header"]["id"]: each for each in unfinished(project)}
    headers = {key: each["header"] for key, each in journal.items() if not each["private"] or key == name}
    records = {run.header["id"]: run for run in list_runs(project).runs if not run.complete}
    headers |= {key: run.header for key, run in records.items() if run.header["source"] in RESUMABLE}
    for header in sorted(headers.values(), key=lambda header: header["created"], reverse=True):
        if name in (NEWEST, header["id"], header["name"]):
            if header["id"] in journal:
                yield journal[header["id"]]
                continue
            cases = _results(records[header["id"]].path)
            if not all(is_whole(case.outcomes) for case in cases.values()):
                yield _from_record(project, header, cases)


def find_unfinished(project: Project, plan: Plan) -> Started:
    name = plan.resume or NEWEST
    found = list(_open_runs(project, name))
    if not found and name != NEWEST and (run := find_run(project, name)):
        record = run.record
        if not has_gaps(record):
            raise EvalpinError(f"run `{name}` is complete", hint=f"see it with `evalpin show {record['id']}`")
        if record["source"] not in RESUMABLE:
            raise EvalpinError(
                f"run `{name}` was made by `{record['source']}`, and only `evalpin run` can be resumed",
                hint=f"run `evalpin regrade {record['id']}` for missing verdicts, or `evalpin run`",
            )
        found = list(_open_runs(project, record["id"])) or [_from_record(project, record, _results(run.path))]
    if fitting := [started for started in found if _fits(started["header"], plan)]:
        return fitting[0]
    if found:
        raise EvalpinError(
            f"the unfinished run {found[0]['header']['id']} was started with other options",
            hint=f"run `evalpin run --resume {found[0]['header']['id']}`; it keeps its own",
        )
    named = "" if name == NEWEST else f" `{name}`"
    raise EvalpinError(f"there is no unfinished run{named} to resume", hint="start one without --resume")


class Recorded(NamedTuple):
    path: Path
    cases: dict[str, Graded]


def recorded(project: Project, started: Started) -> Recorded | None:
    """The record that the run has so far."""
    runs = list_runs(project, private=True).runs
    paths = [run.path for run in runs if run.header["id"] == started["header"]["id"]]
    return Recorded(paths[-1], _results(paths[-1])) if paths else None


def left_off(code: AgentCode, version: str, plan: Plan, trials: int) -> Started | None:
    """The private run of this very plan that an earlier command did not get to finish."""
    if not plan.private or plan.stage or not code.verified:
        return None
    for started in unfinished(code.suite.project)[::-1]:
        header = started["header"]
        if (
            plan_of(started)._replace(assignments=None)
            == plan._replace(assignments=None, trials=trials, pick=sorted(plan.pick))
            and started["assignments"] == _stored(plan)
            and not _changed(code, version, header)
        ):
            return started
    return None


def _changed(code: AgentCode, version: str, header: Header) -> list[str]:
    pins, parts = code.suite.pins, code.parts(version)
    changed = [f"the {part}" for part in ("cases", "judges", "rubrics") if pins[part] != header["pins"][part]]
    if agent_pin(parts) != header["pins"]["agent"]:
        words = {
            "code": "the agent's code",
            "env": "the agent's `env` values",
            "service": "the service's version",
        }
        then = dict(header["agent"]["parts"])
        changed += [words[part] for part, now in parts.items() if now != then[part]] or ["the agent"]
    return changed


def _changed_files(code: AgentCode, header: Header) -> list[str]:
    """Of the agent, where this clone has the files that the run started with."""
    from evalpin.pins.search import present

    with suppress(EvalpinError):
        for commit in present(code.suite.project, [header["uncommitted"] or header["commit"]]):
            then, now = AgentCode(Suite(commit)).files, code.files
            return sorted(path for path in then.keys() | now.keys() if then.get(path) != now.get(path))
    return []


def require_unchanged(code: AgentCode, version: str, header: Header) -> None:
    run = f"run `{header['name']}` ({header['id']})"
    if changed := _changed(code, version, header):
        files = _changed_files(code, header)
        raise EvalpinError(
            f"{run} cannot be resumed: {' and '.join(changed)} changed since it started"
            + f" ({listed(files, 4)})" * bool(files),
            hint="undo that change and resume again, or start a new run without --resume",
        )
    if not header["agent"]["verified"]:
        raise EvalpinError(
            f"{run} cannot be resumed: its agent is a service whose version is unknown",
            hint="set `start` or `version_url` under [agent] in evals/evalpin.toml, then run `evalpin run`",
        )
