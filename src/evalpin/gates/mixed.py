"""The attribution of a pull request that touches both agent and suite."""

from collections import Counter
from collections.abc import Callable
from functools import partial

from evalpin.analysis.attribution import Attribution, attribute
from evalpin.analysis.launch import launch
from evalpin.analysis.sides import side_of
from evalpin.analysis.trees import replayed_agent
from evalpin.gates.crossing import cross, is_foreign, judges_in
from evalpin.pins.suite import Suite
from evalpin.runner.bench import Controls
from evalpin.runner.plan import Assignment, Plan
from evalpin.runs.ledger import Ledger
from evalpin.runs.record import JUDGE
from evalpin.runs.store import Run, save_run


def attribute_change(
    old: Suite, new: Suite, run: Run, plan_for: Callable[[Suite], Plan] | None, controls: Controls
) -> Attribution:
    """On what the stage asked and the judges that the change touches. `plan_for` is None for a given record."""
    side = side_of(old)
    before, after = _judges(old), _judges(new)
    touched = frozenset(name for name in before | after if before.get(name) != after.get(name))

    def wanted(suite: Suite, plan: Plan) -> dict[str, Assignment]:
        return {
            name: each._replace(judges=None if each.judges is None else each.judges | touched)
            for name, each in (plan.assignments or {}).items()
        }

    calls: Counter[str] = Counter()
    if plan_for and touched and not is_foreign(run.record):
        run = _graded_again(new, run, wanted(new, plan_for(new)), controls, calls)
    if isinstance(side, Suite) and plan_for:
        plan = plan_for(old)
        plan = plan._replace(name=old.snapshot.name, private=True, assignments=wanted(old, plan))
        side = launch(old, plan, controls)
        for name, used in () if is_foreign(side.record) else side.record["usage"].items():
            calls["judge" if name.startswith(JUDGE) else "agent"] += used["calls"]
    elif not run.record["selection"]["pick"] and run.record["cases"].keys() == new.cases.keys():
        # It left out only graders, so a case that the base's run lacks is one that the change added.
        run = Run(run.path, {**run.record, "selection": {"pick": [], "partial": False}})
    found = attribute(new.project, (side, run), controls)
    return found._replace(calls={kind: made + calls[kind] for kind, made in found.calls.items()})


def _judges(suite: Suite) -> dict[str, list[str]]:
    """Each judge's pin, and those of its rubrics."""
    summary = suite.summary
    return {
        name: [summary["judges"][name]["pin"], *map(summary["rubrics"].__getitem__, rubrics)]
        for name, judge in suite.layout.judges.items()
        for rubrics in [judge.settings.get("rubrics", [])]
    }


def _graded_again(
    suite: Suite, run: Run, wanted: dict[str, Assignment], controls: Controls, calls: Counter[str]
) -> Run:
    """The run's outputs with more verdicts, apart from its record, so that they change no gate's verdict."""
    project, record = suite.project, run.record
    for name, case in record["cases"].items():
        more = wanted[name].judges if name in wanted else None
        wanted[name] = Assignment(len(case["outcomes"]), judges_in(list(case["graders"])).union(more or ()))
    made = cross(record, partial(replayed_agent, project, record), suite, wanted, controls, record, calls)
    made["selection"] = record["selection"]
    with Ledger(project, made["id"]) as ledger:
        ledger.absorb(Ledger(project, record["id"]))
    return save_run(project, made, private=True)
