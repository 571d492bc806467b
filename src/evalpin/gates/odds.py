"""How often a rule fires on a version that did not change, from that version's recorded trials. Pure.

Each list of outcomes holds one case's scored trials. Trials are taken to be independent.
"""

from collections import Counter
from collections.abc import Sequence
from math import ceil, comb, floor, fsum, sqrt
from typing import NamedTuple

from evalpin.gates.breaks import BASE_TRIALS, FRESH_TRIALS
from evalpin.gates.outcomes import ROUNDING, rate_of
from evalpin.gates.stages import RATES, Rule
from evalpin.runs.record import PASS
from evalpin.runs.scores import tally
from evalpin.stats.distributions import Z95, beta_below, binomial, crossing, normal_above
from evalpin.stats.rates import clopper_pearson

# A blocking rule on a judged rate may be wrong this often, at most.
TOLERATED = 0.02
# A drop counts as caught where the rule fires on it nine times in ten.
POWER, _Z_POWER = 0.9, 1.2815515655446004
_MOST_CASES = 1_000_000


class Odds(NamedTuple):
    chance: float
    low: float
    high: float
    # The least fall in the counted rate that the rule catches; None where it fires without one.
    smallest_drop: float | None
    # The rest is for rules with a bar.
    rate: float | None = None
    supported_bar: float | None = None
    # A higher bar, and how many such cases would support it.
    higher_bar: float | None = None
    cases_needed: int | None = None


def odds_of(rule: Rule, outcomes: Sequence[str], trials: int, cases: int) -> Odds:
    """For a run of `cases` cases like these, with `trials` trials each."""
    if rule["kind"] in RATES:
        return rate_odds(rule, outcomes, trials, cases)
    estimate = {"any_confirmed_break": break_odds, "real_drop": drop_odds}.get(rule["kind"], failure_odds)
    return estimate(outcomes, trials, cases)


def failure_odds(outcomes: Sequence[str], trials: int, cases: int) -> Odds:
    """For a rule that fires on one failing trial. Each round of one trial a case either has one or not."""
    rounds = min(map(len, outcomes))
    spoilt = sum(any(own[at] != PASS for own in outcomes) for at in range(rounds))
    repeats = trials * cases / len(outcomes)
    clean = 1.0
    for own in outcomes:
        clean *= own.count(PASS) / len(own)
    low, high = (1 - (1 - edge) ** repeats for edge in clopper_pearson(spoilt, rounds))
    chance = 1 - clean**repeats
    return Odds(chance, min(low, chance), max(high, chance), (1 - (1 - POWER) ** (1 / trials)) / cases)


def break_odds(outcomes: Sequence[str], trials: int, cases: int) -> Odds:
    """A case is falsely confirmed by passing every trial on the base and failing every one after."""
    failing = trials + FRESH_TRIALS
    peak = BASE_TRIALS / (BASE_TRIALS + failing)

    def risk(rate: float) -> float:
        return float(rate**BASE_TRIALS * (1 - rate) ** failing)

    chance = high = 0.0
    for (passes, total), times in Counter(map(tally, outcomes)).items():
        least, most = clopper_pearson(passes, total)
        chance += times * risk(passes / total)
        high += times * risk(min(max(peak, least), most))
    scale = cases / len(outcomes)
    return Odds(min(1.0, chance * scale), 0.0, min(1.0, high * scale), 1 / cases)


def drop_odds(outcomes: Sequence[str], trials: int, cases: int) -> Odds:
    """The exact two-sided test at 5% calls noise a drop at most 2.5% of the time."""
    spread = fsum(k * (n - k) / (n * (n - 1)) for k, n in map(tally, outcomes)) / len(outcomes)
    # With no noise at all the test still needs six trials that changed.
    drop = max((Z95 + _Z_POWER) * sqrt(2 * spread / (trials * cases)), min(6 / trials, 6) / cases)
    return Odds(0.025 * bool(spread), 0.0, 0.025, min(1.0, drop))


class _Losses(NamedTuple):
    """A run's shortfall from 100%, in units of what one failing trial can cost."""

    mean: float
    variance: float
    most: float
    # Trials in a run, for each recorded one.
    ratio: float

    def scaled(self, factor: float) -> "_Losses":
        return _Losses(self.mean * factor, self.variance * factor, self.most * factor, self.ratio)

    def firing(self, bar: float, inclusive: bool) -> int:
        allowed = (1 - bar) * self.most
        slack = 1000 * ROUNDING * self.most
        return ceil(allowed - slack) if inclusive else floor(allowed + slack) + 1

    def chance(self, losses: int) -> float:
        if not self.variance:
            return float(self.mean > losses - 0.5)
        return normal_above((losses - 0.5 - self.mean) / sqrt(self.variance))

    def at_most(self, losses: float) -> float:
        """The upper end of a score interval: failures that the record missed add their own variance."""
        reach = Z95**2 * self.ratio
        unseen = reach / 2 + sqrt(reach**2 / 4 + reach * self.variance)
        spreads = (self.variance + unseen, self.variance)
        return max(_poisson_above(losses - self.mean - unseen + each, each) for each in spreads)

    def at_least(self, losses: int) -> float:
        return 1 - self._replace(mean=self.most - self.mean).at_most(self.most - losses + 1)


def _poisson_above(count: float, mean: float) -> float:
    """P(X >= count), for any real count. Its right tail is heavier than that of any sum of trials."""
    if count <= 0 or mean <= 0:
        return float(count <= 0)
    if mean > 10_000:
        return normal_above((count - 0.5 - mean) / sqrt(mean))
    draws = 1000 * (count + mean + 1)
    return beta_below(mean / draws, count, draws - count + 1)


def _variance(rule: Rule, passes: int, total: int, trials: int) -> float:
    """Of one case's part in the rate."""
    rate = passes / total
    if passes in (0, total):
        return 0.0
    if rule["k"] == 1:
        return rate * (1 - rate) * total / (total - 1) / trials
    masses, k = binomial(trials, rate if rule["kind"] == "pass^" else 1 - rate), rule["k"]
    values = [(comb(x, k) / comb(trials, k), p) for x, p in enumerate(masses.chances, masses.first)]
    mean = fsum(value * p for value, p in values)
    return fsum((value - mean) ** 2 * p for value, p in values) * total / (total - 1)


def rate_odds(rule: Rule, outcomes: Sequence[str], trials: int, cases: int) -> Odds:
    tallies = list(map(tally, outcomes))
    rate, unit = rate_of(rule, tallies) or 0.0, rule["k"] / trials
    spread = fsum(times * _variance(rule, *each, trials) for each, times in Counter(tallies).items())
    ratio = fsum(trials / total for _, total in tallies) / len(tallies) * cases / len(tallies)
    losses = _Losses(cases * (1 - rate) / unit, spread * cases / len(tallies) / unit**2, cases / unit, ratio)
    firing = losses.firing(rule["bar"], rule["inclusive"])
    chance = losses.chance(firing)
    drop = (firing - 0.5 - losses.mean + max(0.5, _Z_POWER * sqrt(losses.variance))) / losses.most

    def safe(bar: float, factor: float = 1) -> bool:
        scaled = losses.scaled(factor)
        return scaled.at_most(scaled.firing(bar, rule["inclusive"])) <= TOLERATED

    supported = floor(1000 * crossing(lambda bar: not safe(bar), 0.0, rate) + 1e-6) / 1000
    higher = rule["bar"] if supported < rule["bar"] < rate else (floor(100 * supported + 1e-6) + 1) / 100
    needed = None
    if higher < rate and safe(higher, _MOST_CASES / cases):
        needed = ceil(crossing(lambda size: safe(higher, size / cases), cases, _MOST_CASES) - 1e-6)
    low, high = min(chance, losses.at_least(firing)), max(chance, losses.at_most(firing))
    return Odds(
        chance, low, high, min(drop, rate) if drop > 0 else None, rate, supported, needed and higher, needed
    )
