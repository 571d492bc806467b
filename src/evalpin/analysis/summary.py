"""One run in figures."""

from typing import Any, NamedTuple

from evalpin.git.project import Project
from evalpin.runs.ledger import Ledger, why_not
from evalpin.runs.record import ERROR, FAIL, IMPORTED, JUDGE, MISSING, SKIP, UNGRADED, CaseResult, Record
from evalpin.runs.scores import is_complete, outcome_counts, passes, tallies, tally
from evalpin.runs.store import Run
from evalpin.stats.agreement import Confusion, corrected_rate
from evalpin.stats.rates import Interval, Tally, mean_rate, pass_at_k, pass_hat_k, score_interval


class Rate(NamedTuple):
    """A mean over cases, with what it rests on."""

    rate: float
    interval: Interval
    cases: int
    passed: int
    trials: int


def rate_of(counts: list[Tally]) -> Rate | None:
    scored = [each for each in counts if each[1]]
    if not scored:
        return None
    passed, trials = map(sum, zip(*scored, strict=True))
    return Rate(mean_rate(scored), score_interval(scored), len(scored), passed, trials)


class Trouble(NamedTuple):
    """Why a case's trials did not all pass."""

    id: str
    outcome: str
    grader: str | None
    # None where the run's outputs are not on this machine.
    reason: str | None


class RunSummary(NamedTuple):
    run: Run
    complete: bool
    score: Rate | None
    counts: dict[str, int]
    pass_hat: dict[int, float]
    pass_at: dict[int, float]
    groups: dict[str, Rate]
    tags: dict[str, Rate]
    judges: dict[str, Rate]
    failing: list[str]
    skipped: list[str]
    # For the judges with current evidence that are better than chance: the rate that the labeller would have given.
    corrected: dict[str, tuple[float, Interval]]


def summarise(run: Run) -> RunSummary:
    cases = run.record["cases"]
    scored = tallies(cases)
    by: dict[str, dict[str, list[Tally]]] = {"group": {}, "tag": {}, "judge": {}}
    external = {IMPORTED + name for name in run.record["judges"]}
    for name, counts in scored.items():
        case = cases[name]
        if "group" in case:
            by["group"].setdefault(case["group"], []).append(counts)
        for tag in case.get("tags", ()):
            by["tag"].setdefault(tag, []).append(counts)
        for grader, letters in case["graders"].items():
            # A judge that the team's own tool runs is among the imported graders.
            if grader.startswith(JUDGE) or grader in external:
                by["judge"].setdefault(grader.partition(":")[2], []).append(tally(letters))
    groups, tags, judges = (
        {name: rate for name, counts in sorted(each.items()) if (rate := rate_of(counts))}
        for each in by.values()
    )
    all_counts = list(scored.values())
    ks = range(1, min((trials for _, trials in all_counts), default=0) + 1)
    return RunSummary(
        run,
        is_complete(run.record),
        rate_of(all_counts),
        outcome_counts(run.record),
        {k: pass_hat_k(all_counts, k) or 0.0 for k in ks},
        {k: pass_at_k(all_counts, k) or 0.0 for k in ks},
        groups,
        tags,
        judges,
        sorted(
            (name for name, counts in scored.items() if not passes(counts)),
            key=lambda name: (not cases[name].get("critical"), name),
        ),
        [name for name, case in cases.items() if not case["outcomes"].strip(SKIP)],
        {name: fixed for name in judges if (fixed := _corrected(run.record, name, by["judge"][name]))},
    )


def _corrected(record: Record, judge: str, counts: list[Tally]) -> tuple[float, Interval] | None:
    standing: Any = record["judges"][judge].get("calibration", {}) if judge in record["judges"] else {}
    errors = Confusion(*(standing.get(cell, 0) for cell in Confusion._fields))
    return corrected_rate([each for each in counts if each[1]], errors)


class Reasons:
    """Why trials of a run did not pass, as far as its outputs are on this machine."""

    def __init__(self, project: Project, run: Run) -> None:
        self._cases = run.record["cases"]
        self._ledger = Ledger(project, run.record["id"])

    def of(self, name: str, outcomes: str = FAIL + ERROR + UNGRADED + MISSING) -> Trouble | None:
        """For the case's first trial with the most common of these outcomes."""
        case: CaseResult = self._cases[name]
        outcome = max(outcomes, key=case["outcomes"].count)
        if (trial := case["outcomes"].find(outcome)) < 0:
            return None
        blamed = (
            grader for grader, letters in case["graders"].items() if letters[trial] == outcome != MISSING
        )
        grader = next(blamed, None)
        return Trouble(name, outcome, grader, why_not(self._ledger, name, case["digests"][0], trial, grader))
