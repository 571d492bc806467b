"""From trials to scores."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from evalpin.runs.record import ERROR, FAIL, MISSING, PASS, SKIP, UNGRADED, CaseResult, Record
from evalpin.stats.rates import Tally, mean_rate


class Graded(NamedTuple):
    """One case's trials: their outcomes, and each grader's part in them."""

    outcomes: str
    graders: dict[str, str]

    @property
    def tally(self) -> Tally:
        return tally(self.outcomes)

    def only(self, graders: Collection[str]) -> "Graded":
        """The outcomes had only these of its graders been asked."""
        kept = {name: letters for name, letters in self.graders.items() if name in graders}
        return self if len(kept) == len(self.graders) else self.regraded(kept)

    def regraded(self, graders: dict[str, str]) -> "Graded":
        """The same answers under these verdicts."""
        outcomes = (
            outcome
            if outcome in (ERROR, SKIP, MISSING)
            else combine(letters[trial] for letters in graders.values())
            for trial, outcome in enumerate(self.outcomes)
        )
        return Graded("".join(outcomes), graders)

    def at(self, trials: list[int]) -> "Graded":
        if len(trials) == len(self.outcomes):
            return self
        picked = {name: "".join(letters[trial] for trial in trials) for name, letters in self.graders.items()}
        return Graded("".join(self.outcomes[trial] for trial in trials), picked)

    def failing(self) -> list[str]:
        """The graders that failed any trial, the most often failing first."""
        failures = {name: letters.count(FAIL) for name, letters in self.graders.items() if FAIL in letters}
        return sorted(failures, key=lambda name: -failures[name])


def graded(case: CaseResult) -> Graded:
    return Graded(case["outcomes"], case["graders"])


def combine(verdicts: Iterable[str]) -> str:
    """An answered trial's outcome. With no verdict at all it is not a pass."""
    letters = set(verdicts)
    return UNGRADED if not letters or letters - {PASS, FAIL} else FAIL if FAIL in letters else PASS


def tally(outcomes: str) -> Tally:
    """Passes and scored trials. A crash counts against the agent; an outage or a skip does not count."""
    passes = outcomes.count(PASS)
    return passes, passes + outcomes.count(FAIL) + outcomes.count(ERROR)


def passes(counts: Tally) -> bool:
    return 2 * counts[0] > counts[1]


def is_whole(outcomes: str) -> bool:
    return UNGRADED not in outcomes and MISSING not in outcomes


def tallies(cases: Mapping[str, CaseResult]) -> dict[str, Tally]:
    """Of the cases that have a scored trial."""
    return {name: counts for name, case in cases.items() if (counts := tally(case["outcomes"]))[1]}


def score(record: Record) -> float | None:
    scored = tallies(record["cases"])
    return mean_rate(list(scored.values())) if scored else None


def outcome_counts(record: Record) -> Counter[str]:
    return Counter("".join(case["outcomes"] for case in record["cases"].values()))


def is_complete(record: Record) -> bool:
    """Whether every trial that was asked for has an outcome, and there is a score."""
    counts = outcome_counts(record)
    return not counts[UNGRADED] and not counts[MISSING] and counts.total() > counts[SKIP]
