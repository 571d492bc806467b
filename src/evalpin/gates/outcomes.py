"""A rule applied to a record. Pure."""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from evalpin.gates.stages import Rule, Verdict, worst
from evalpin.gates.steps import record_panel
from evalpin.runs.record import ERROR, FAIL, MISSING, PASS, SKIP, UNGRADED, CaseResult, Record
from evalpin.runs.scores import Graded, is_whole, tally
from evalpin.stats.rates import Tally, mean_rate, pass_at_k, pass_hat_k

# By case, the graders that count.
Counted = Mapping[str, list[str]]
# Rates that differ by less than this differ by rounding.
ROUNDING = 1e-12
_HOPEFUL = str.maketrans({UNGRADED: PASS, MISSING: PASS})


class Reading(NamedTuple):
    """What a rule saw."""

    # None where the evidence cannot tell.
    fired: bool | None
    # Those that it counted, and those with a failing trial, the worst first.
    cases: int
    failing: list[str]
    # Those with a missing or ungraded trial.
    lacking: list[str]
    value: float | None = None
    passed: int = 0
    trials: int = 0


def counted_result(case: CaseResult | None, graders: list[str], trials: int | None, least: int = 1) -> Graded:
    """The first `trials` trials (or all, and at least `least`) under these graders alone."""
    outcomes, letters = (case["outcomes"], case["graders"]) if case else ("", {})
    size = trials or max(len(outcomes), least)

    def sized(text: str) -> str:
        return text[:size].ljust(size, MISSING)

    own = {name: sized(letters.get(name, "")) for name in graders}
    whole = Graded(sized(outcomes), own)
    return whole if own.keys() == letters.keys() else whole.regraded(own)


def counted_results(record: Record, cases: Counted, trials: int | None, least: int = 1) -> dict[str, Graded]:
    return {
        name: counted_result(record["cases"].get(name), graders, trials, least)
        for name, graders in cases.items()
    }


def rate_of(rule: Rule, tallies: list[Tally]) -> float | None:
    scored = [each for each in tallies if each[1]]
    if rule["kind"] in ("pass^", "pass@"):
        return (pass_hat_k if rule["kind"] == "pass^" else pass_at_k)(scored, rule["k"])
    return mean_rate(scored) if scored else None


def below(rule: Rule, rate: float) -> bool:
    return rate < rule["bar"] + (ROUNDING if rule["inclusive"] else -ROUNDING)


def _trouble(results: Mapping[str, Graded]) -> tuple[list[str], list[str]]:
    def failures(name: str) -> int:
        outcomes, graders = results[name]
        # A failed check counts although a judge left the trial ungraded.
        rows = zip(outcomes, *graders.values(), strict=True)
        return sum(FAIL in row or ERROR in row for row in rows)

    troubled = [name for name, result in results.items() if result.outcomes.strip(PASS + SKIP)]
    return (
        sorted(filter(failures, troubled), key=lambda name: (-failures(name), name)),
        [name for name in troubled if not is_whole(results[name].outcomes)],
    )


def read_failures(results: Mapping[str, Graded]) -> Reading:
    failing, lacking = _trouble(results)
    passed, trials = tally("".join(result.outcomes for result in results.values()))
    return Reading(
        True if failing else None if lacking else False, len(results), failing, lacking, None, passed, trials
    )


def read_rate(rule: Rule, results: Mapping[str, Graded]) -> Reading:
    """With trials lacking, it fires only if it would whichever way they went."""
    reading = read_failures(results)
    value = rate_of(rule, [result.tally for result in results.values()])
    best = rate_of(rule, [tally(result.outcomes.translate(_HOPEFUL)) for result in results.values()])
    fired = best is not None and below(rule, best)
    unknown = reading.lacking or (results and value is None)
    return reading._replace(fired=True if fired else None if unknown else False, value=value)


def untrusted_judges(record: Record, cases: Counted) -> list[str]:
    """The counted graders that may not block: model judges that were not calibrated when the run was made."""
    panel = record_panel(record)
    graders = {grader for graders in cases.values() for grader in graders if panel.judged(grader)}
    standing = {grader: record["judges"][grader.partition(":")[2]].get("calibration") for grader in graders}
    return sorted(grader for grader, found in standing.items() if not found or found["state"] != "calibrated")


def without(cases: Counted, graders: Collection[str]) -> Counted:
    return {name: kept for name, own in cases.items() if (kept := [g for g in own if g not in graders])}


def verdict_of(rule: Rule, reading: Reading) -> Verdict:
    if reading.fired is False:
        return "pass"
    return "warn" if rule["level"] != "block" else "block" if reading.fired else "undecided"


def decide(
    rule: Rule, record: Record, cases: Counted, read: Callable[[Counted], Reading]
) -> tuple[Verdict, Reading, list[str]]:
    """The verdict, what it rests on, and the judges that kept it at a warning."""
    reading = read(cases)
    verdict = verdict_of(rule, reading)
    if verdict in ("pass", "warn") or not (untrusted := untrusted_judges(record, cases)):
        return verdict, reading, []
    trusted = without(cases, untrusted)
    lesser = worst("warn", verdict_of(rule, read(trusted))) if trusted else "warn"
    return lesser, reading, [grader.partition(":")[2] for grader in untrusted] * (lesser == "warn")
