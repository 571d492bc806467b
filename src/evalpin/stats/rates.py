"""The score of one run: its mean over cases, intervals, pass^k and pass@k."""

from collections import Counter
from collections.abc import Sequence
from math import comb, fsum, sqrt
from typing import NamedTuple

from evalpin.stats.distributions import Z95, beta_below, crossing

Tally = tuple[int, int]
"""Passes and scored trials of one case; at least one trial."""


class Interval(NamedTuple):
    low: float
    high: float


def mean_rate(tallies: Sequence[Tally]) -> float:
    """The mean over cases of each case's share of passing trials. No cases have no rate."""
    if not tallies:
        raise ValueError("a rate needs at least one case")
    return fsum(passes / trials for passes, trials in tallies) / len(tallies)


def wilson(k: float, n: float) -> Interval:
    """Wilson's 95% interval for k of n."""
    if not n:
        return Interval(0.0, 1.0)
    return Interval(_lower_bound(k, k, n), 1 - _lower_bound(n - k, n - k, n))


def clopper_pearson(k: int, n: int) -> Interval:
    """The exact 95% interval for k of n: wider than Wilson's, and never covers less than 95%."""

    def lower_bound(hits: int) -> float:
        return crossing(lambda p: beta_below(p, hits, n - hits + 1) >= 0.025, 0.0, 1.0) if hits else 0.0

    return Interval(lower_bound(k), 1 - lower_bound(n - k))


def score_interval(tallies: Sequence[Tally]) -> Interval:
    """A 95% interval for the mean over cases, with the case as the sampling unit."""
    if not tallies:
        return Interval(0.0, 1.0)

    def lower_bound(rates: list[float]) -> float:
        return _lower_bound(fsum(rates), fsum(rate * rate for rate in rates), len(rates))

    return Interval(
        lower_bound([passes / trials for passes, trials in tallies]),
        1 - lower_bound([(trials - passes) / trials for passes, trials in tallies]),
    )


def _lower_bound(total: float, squares: float, n: float) -> float:
    """Invert the score test for the mean of n values in [0, 1].

    A lower mean `mu` is explained by unseen cases that always fail. Mixing those into the sample gives the
    variance `mu * (squares / total - mu)`, which for values of 0 and 1 is Wilson's `mu * (1 - mu)`.
    """
    if not total:
        return 0.0
    mean, spread = total / n, Z95**2 / n
    half = mean + spread * squares / total / 2
    return mean**2 / (half + sqrt(max(0.0, half**2 - (1 + spread) * mean**2)))


def pass_hat_k(tallies: Sequence[Tally], k: int) -> float | None:
    """The chance that k trials of a case all pass; None when a case has fewer than k."""
    counts = Counter(tallies)
    if not counts or any(trials < k for _, trials in counts):
        return None
    chances = (cases * comb(passes, k) / comb(trials, k) for (passes, trials), cases in counts.items())
    return fsum(chances) / len(tallies)


def pass_at_k(tallies: Sequence[Tally], k: int) -> float | None:
    """The chance that at least one of k trials of a case passes; None when a case has fewer than k."""
    all_fail = pass_hat_k([(trials - passes, trials) for passes, trials in tallies], k)
    return None if all_fail is None else 1 - all_fail
