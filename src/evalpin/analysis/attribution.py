"""What moved the score between two runs."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from evalpin.analysis.effects import Effect, Stages, measure_effect, split_cases, split_move, stage_score
from evalpin.analysis.launch import launch
from evalpin.analysis.replay import Replay, stages_from_records
from evalpin.analysis.scope import Scope, shared_scope
from evalpin.analysis.sides import Side
from evalpin.analysis.trees import agent_changes
from evalpin.git.project import Project
from evalpin.git.worktree import WorkTree
from evalpin.pins.drift import Changes, changes
from evalpin.pins.suite import Suite
from evalpin.runner.bench import Bench, Controls
from evalpin.runner.plan import Plan
from evalpin.runner.run import default_trials, rehearse
from evalpin.runner.trials import Estimate
from evalpin.runs.record import IMPORTED, JUDGE, Record
from evalpin.runs.store import Run
from evalpin.suite.settings import load_config

PARTS = ("agent", "rubrics", "judges", "cases")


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
    return [part for part in PARTS if old[part] != new[part]]


def _plan(side: Suite, sides: tuple[Side, Side], trials: int | None) -> Plan:
    """A fresh run that pairs well with the other side."""
    for other in sides:
        if isinstance(other, Run):
            pick = other.record["selection"]["pick"]
            return Plan(side.snapshot.name, trials or other.record["trials"], pick, private=True)
    return Plan(
        side.snapshot.name,
        trials or max(default_trials(suite) for suite in sides if isinstance(suite, Suite)),
        private=True,
    )


def _stages(
    project: Project, a: Record, b: Record, scope: Scope, bench: Bench, estimate: Estimate | None
) -> Stages:
    if any(
        name.startswith(IMPORTED)
        for record in (a, b)
        for case in record["cases"].values()
        for name in case["graders"]
    ):
        return stages_from_records(a, b, scope)
    changed = changed_parts(a, b)
    regrade_a = "agent" in changed and ("judges" in changed or "rubrics" in changed)
    return Replay(project, a, b, scope, bench, estimate).stages(regrade_a)


def count_calls(project: Project, sides: tuple[Side, Side], trials: int | None = None) -> dict[str, int]:
    """The calls that `attribute` would make: exactly for the agent, at most for the judges."""
    estimate = Estimate()
    a, b = (
        side.record if isinstance(side, Run) else rehearse(side, _plan(side, sides, trials), estimate)
        for side in sides
    )
    with Bench({}, Controls()) as bench:
        _stages(project, a, b, shared_scope(a, b), bench, estimate)
    return estimate.calls


def attribute(
    project: Project, sides: tuple[Side, Side], controls: Controls, trials: int | None = None
) -> Attribution:
    calls: Counter[str] = Counter()
    runs = []
    for side in sides:
        if isinstance(side, Suite):
            side = launch(side, _plan(side, sides, trials), controls)
            for name, used in side.record["usage"].items():
                calls["judge" if name.startswith(JUDGE) else "agent"] += used["calls"]
        runs.append(side)
    a, b = (run.record for run in runs)
    scope = shared_scope(a, b)
    with Bench(load_config(WorkTree(project)), controls) as bench:
        stages = _stages(project, a, b, scope, bench, None)
    calls += bench.calls

    changed = changed_parts(a, b)
    agent_known = a["agent"]["verified"] and b["agent"]["verified"]
    effects = split_move(scope.before, stages, scope.after, changed, agent_known)
    other_order = None
    if stages.old_agent_regraded and stages.judges:
        other_order = measure_effect([(stages.old_agent_regraded, stages.judges)], ["agent"])[0]
    gap = stages.gap
    if not agent_known and "agent" not in changed:
        gap = (
            gap
            or "the agent is a service whose version is unknown (set `start` or `version_url` under [agent])"
        )
    return Attribution(
        runs[0],
        runs[1],
        scope,
        float(stage_score(scope.before)),
        float(stage_score(scope.after)),
        effects,
        {part: _what_changed(project, part, a, b, scope) for part in changed},
        split_cases(stages.judges, stages.cases) if stages.judges and "cases" in changed else {},
        other_order,
        {"agent": calls["agent"], "judge": calls["judge"]},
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
