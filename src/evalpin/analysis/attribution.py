"""What moved the score between two runs."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from evalpin.analysis.effects import Effect, Stages, measure_effect, split_cases, split_move, stage_score
from evalpin.analysis.harness import Spending, harness_of, rehearse_harness
from evalpin.analysis.harness_replay import HarnessReplay
from evalpin.analysis.launch import launch
from evalpin.analysis.replay import Replay, stages_from_records
from evalpin.analysis.scope import Scope, shared_scope
from evalpin.analysis.sides import Side
from evalpin.analysis.trees import agent_changes, borrowed_changes
from evalpin.git.project import Project
from evalpin.git.worktree import WorkTree
from evalpin.pins.drift import Changes, changes, listed
from evalpin.pins.suite import Suite
from evalpin.runner.bench import Bench, Controls
from evalpin.runner.plan import Plan
from evalpin.runner.run import rehearse
from evalpin.runner.trials import Estimate
from evalpin.runs.record import IMPORTED, JUDGE, Record
from evalpin.runs.store import Run, loose_thresholds
from evalpin.suite.settings import load_config

PARTS = ("agent", "rubrics", "judges", "cases")
_UNKNOWN_SERVICE = (
    "the agent is a service whose version is unknown (set `start` or `version_url` under [agent])"
)
# Starts a run's note on the modules that its agent loaded from outside its pin.
_IMPORTS_NOTE = "The agent imports "


class Attribution(NamedTuple):
    a: Run
    b: Run
    scope: Scope
    before: float
    after: float
    effects: dict[str, Effect]
    # For each part whose pin differs: its files, rubrics, judges or cases that do. None where that is unknown.
    changed: dict[str, Changes | None]
    # The `cases` step by `edited`, `removed` and `added`, where it stands alone.
    case_parts: dict[str, float]
    agent_under_new_graders: Effect | None
    calls: dict[str, int]
    # Why steps are combined.
    gap: str | None
    undecided: bool

    @property
    def order_matters(self) -> bool:
        """Whether the old and the new graders tell different stories about the agent."""
        old, new = self.effects.get("agent"), self.agent_under_new_graders
        if old is None or new is None:
            return False
        apart = abs(old.delta - new.delta) > max(abs(old.delta), abs(new.delta)) / 2
        return old.delta * new.delta < 0 or (apart and bool(old.real or new.real))


def changed_parts(a: Record, b: Record) -> list[str]:
    old: Mapping[str, Any] = a["pins"]
    new: Mapping[str, Any] = b["pins"]
    regraded = loose_thresholds(a) != loose_thresholds(b)
    return [part for part in PARTS if old[part] != new[part] or (part == "judges" and regraded)]


def pairing_plan(side: Suite, sides: tuple[Side, Side], trials: int | None) -> Plan:
    """A fresh run that pairs well with the other side."""
    for other in sides:
        if isinstance(other, Run):
            pick = other.record["selection"]["pick"]
            return Plan(side.snapshot.name, trials or other.record["trials"], pick, private=True)
    if harness_of(side):
        return Plan(side.snapshot.name, trials, private=True)
    return Plan(
        side.snapshot.name,
        trials or max(suite.trials for suite in sides if isinstance(suite, Suite)),
        private=True,
    )


def _imported(record: Record) -> bool:
    return any(name.startswith(IMPORTED) for case in record["cases"].values() for name in case["graders"])


def _replay(
    project: Project, a: Record, b: Record, scope: Scope, bench: Bench, estimate: Estimate | None
) -> Stages:
    changed = changed_parts(a, b)
    regrade_a = "agent" in changed and ("judges" in changed or "rubrics" in changed)
    return Replay(project, a, b, scope, bench, estimate).stages(regrade_a)


def _harness_stages(
    project: Project, a: Record, b: Record, scope: Scope, controls: Controls | None, spending: Spending
) -> tuple[Stages, list[str]]:
    if loose_thresholds(a) != loose_thresholds(b):
        gap = "the runs were recorded with different thresholds (pin one with a judge's `threshold`)"
        return Stages(None, None, None, scope.after, None, gap), []
    if loose_thresholds(a):
        # The harness would be read with another threshold than these runs were.
        gap = "the runs were recorded with a threshold that no pin covers (set a judge's `threshold`, and [harness])"
        return stages_from_records(a, b, scope)._replace(gap=gap), []
    today = load_config(WorkTree(project)).get("harness")
    replay = HarnessReplay(project, (a, b), scope, today, controls, spending)
    stages = replay.stages(changed_parts(a, b))
    return stages, replay.notes(stages) if controls else []


def _with_harness(calls: Mapping[str, int], spending: Spending, b: Record) -> dict[str, int]:
    """A harness does not say how often it asked a judge; each is taken to grade each trial."""
    judges = sum(not judge["deterministic"] for judge in b["judges"].values())
    total = {"agent": calls["agent"] + spending.trials, "judge": calls["judge"] + spending.trials * judges}
    return total | ({"harness": spending.runs} if spending.runs else {})


def count_calls(project: Project, sides: tuple[Side, Side], trials: int | None = None) -> dict[str, int]:
    """The calls that `attribute` would make: exactly for the agent, at most for the judges.

    With a harness, also how often it would be run.
    """
    estimate, spending = Estimate(), Spending()
    records = []
    for side in sides:
        if isinstance(side, Run):
            records.append(side.record)
        elif harness_of(side):
            records.append(rehearse_harness(side, pairing_plan(side, sides, trials), spending))
        else:
            records.append(rehearse(side, pairing_plan(side, sides, trials), estimate))
    a, b = records
    if _imported(a) or _imported(b):
        _harness_stages(project, a, b, shared_scope(a, b), None, spending)
    else:
        with Bench({}, Controls()) as bench:
            _replay(project, a, b, shared_scope(a, b), bench, estimate)
    return _with_harness(estimate.calls, spending, b)


def attribute(
    project: Project, sides: tuple[Side, Side], controls: Controls, trials: int | None = None
) -> Attribution:
    calls: Counter[str] = Counter()
    spending = Spending()
    runs = []
    for side in sides:
        if isinstance(side, Suite):
            side = launch(side, pairing_plan(side, sides, trials), controls, spending)
            for name, used in () if _imported(side.record) else side.record["usage"].items():
                calls["judge" if name.startswith(JUDGE) else "agent"] += used["calls"]
        runs.append(side)
    a, b = (run.record for run in runs)
    scope = shared_scope(a, b)
    if _imported(a) or _imported(b):
        stages, notes = _harness_stages(project, a, b, scope, controls, spending)
        scope = scope._replace(notes=scope.notes + notes)
    else:
        with Bench(load_config(WorkTree(project)), controls) as bench:
            stages = _replay(project, a, b, scope, bench, None)
        calls += bench.calls

    changed = changed_parts(a, b)
    agent_known = a["agent"]["verified"] and b["agent"]["verified"]
    effects = split_move(scope.before, stages, scope.after, changed, agent_known)
    found = {part: _what_changed(project, part, a, b, scope) for part in changed}
    gap = stages.gap
    if "agent" not in changed and not agent_known:
        gap = gap or _UNKNOWN_SERVICE
    elif "agent" not in changed and {"judges", "rubrics"} & set(changed) and (rerun := effects.get("rerun")):
        # Equal agent pins leave out what the agent may share with the graders.
        shared = borrowed_changes(project, a, b) if rerun.delta or rerun.broke else []
        notes = [note for note in a["notes"] + b["notes"] if note.startswith(_IMPORTS_NOTE)]
        if imported := [path for path in shared if any(f"`{path}`" in note for note in notes)]:
            found = {"agent": Changes([], [], imported)} | found
            effects = split_move(scope.before, stages, scope.after, found, True)
        elif shared and rerun.real:
            effects = split_move(scope.before, stages, scope.after, changed, False)
            gap = gap or (
                f"{listed(shared, 3)} changed, and the outputs moved by more than noise "
                "(if the agent reads that too, list it in [agent] paths)"
            )
    other_order = None
    if stages.old_agent_regraded and stages.judges:
        other_order = measure_effect([(stages.old_agent_regraded, stages.judges)], ["agent"])[0]
    return Attribution(
        runs[0],
        runs[1],
        scope,
        float(stage_score(scope.before)),
        float(stage_score(scope.after)),
        effects,
        found,
        split_cases(stages.judges, stages.cases) if stages.judges and "cases" in changed else {},
        other_order,
        _with_harness(calls, spending, b),
        gap if "combined" in effects else None,
        stages.undecided or not scope.complete,
    )


def _what_changed(project: Project, part: str, a: Record, b: Record, scope: Scope) -> Changes | None:
    if part == "agent":
        return agent_changes(project, a, b)
    if part == "rubrics":
        return changes(a["rubrics"], b["rubrics"])
    if part == "judges":
        return changes(*({name: judge["pin"] for name, judge in run["judges"].items()} for run in (a, b)))
    sides = ((a, scope.before), (b, scope.after))
    return changes(*({name: run["cases"][name]["digests"][:2] for name in cases} for run, cases in sides))
