"""The work that a plan stands for, and the record that comes of it."""

from collections.abc import Mapping
from typing import Any

from evalpin.errors import EvalpinError
from evalpin.pins.suite import Suite
from evalpin.runner.judges import Judge
from evalpin.runner.plan import Assignment, Plan, judges_of, pick_cases, require_runnable, shard_of
from evalpin.runner.trials import Measured, Work
from evalpin.runs.record import JUDGE, SKIP, Header, Record, Selection
from evalpin.runs.scores import Graded
from evalpin.runs.stamp import case_result

MAX_TRIALS = 10_000_000


def assignments_of(suite: Suite, plan: Plan) -> Mapping[str, Assignment]:
    """Of all shards."""
    if plan.assignments is not None:
        return plan.assignments
    return dict.fromkeys(pick_cases(suite, plan.pick), Assignment(plan.trials or suite.trials))


class Schedule:
    def __init__(
        self,
        suite: Suite,
        judges: Mapping[str, Judge],
        assignments: Mapping[str, Assignment],
        shard: tuple[int, int] | None = None,
    ) -> None:
        self.suite = suite
        self.work: list[Work] = []
        self.skipped: dict[str, int] = {}
        self.omitted: dict[str, list[str]] = {}
        self.trials = max((each.trials for each in assignments.values()), default=1)
        if (total := sum(each.trials for each in assignments.values())) > MAX_TRIALS:
            raise EvalpinError(
                f"{total:,} trials are over the limit of {MAX_TRIALS:,} for a run", hint="lower --trials"
            )
        # Cases share these, which counts in a suite of 100,000.
        panels: dict[tuple[Judge, ...], tuple[Judge, ...]] = {}
        ranges = {trials: range(trials) for trials in {each.trials for each in assignments.values()}}
        elsewhere = False
        for name, (trials, asked) in assignments.items():
            if shard and shard_of(name, shard[1]) != shard[0]:
                elsewhere = True
                continue
            case = suite.cases[name]
            grading = case.grading
            if "skip" in grading:
                self.skipped[name] = trials
                continue
            require_runnable(suite, case, grading)
            applying = judges_of(grading.get("judges"), judges)
            chosen = tuple([judges[judge] for judge in applying if asked is None or judge in asked])
            if len(chosen) < len(applying):
                self.omitted[name] = [JUDGE + judge for judge in applying if judges[judge] not in chosen]
            if chosen or "checks" in grading:
                self.work.append(Work(case, ranges[trials], panels.setdefault(chosen, chosen)))
        self.judges = {judge for panel in panels for judge in panel}
        if not self.work and not elsewhere:
            raise EvalpinError(
                "there is no case to run",
                hint="add cases under evals/cases/, or pick ones that are not skipped",
            )

    def require_judges(self) -> None:
        for judge in self.judges:
            judge.require_callable()

    def selection(self, pick: list[str]) -> Selection:
        return {
            "pick": pick,
            "partial": bool(self.omitted) or len(self.work) + len(self.skipped) < len(self.suite.cases),
        }

    def record(self, header: Header, measured: Measured, last_use: bool = False) -> Record:
        """At the suite's `last_use`, each case makes room for its line: both at once are the peak of memory."""
        cases = list(self.suite.cases.values())[::-1]
        if last_use:
            self.work.clear()
            del self.suite.cases
        skipped = {name: Graded(SKIP * trials, {}) for name, trials in self.skipped.items()}
        results: dict[str, Any] = dict.fromkeys(sorted([*measured.cases, *skipped]))
        while cases:
            case = cases.pop()
            if result := measured.cases.get(case.id) or skipped.get(case.id):
                results[case.id] = case_result(case, result, self.omitted.get(case.id))
        return {**header, "usage": measured.usage, "cases": results}
