"""Two independent arms of an online experiment. Every difference is b minus a."""

from collections.abc import Sequence
from math import dist, fsum, hypot, sqrt
from typing import NamedTuple

from evalpin.stats.distributions import hypergeometric, student_95, student_beyond
from evalpin.stats.rates import Tally, wilson


class Difference(NamedTuple):
    delta: float
    low: float
    high: float
    p_value: float


def two_rates(a: Tally, b: Tally) -> Difference:
    """Newcombe's 95% interval and Fisher's two-sided exact test."""
    rate_a, rate_b = a[0] / a[1], b[0] / b[1]
    around_a, around_b = wilson(*a), wilson(*b)
    delta = rate_b - rate_a
    return Difference(
        delta,
        max(-1.0, delta - hypot(rate_b - around_b.low, around_a.high - rate_a)),
        min(1.0, delta + hypot(around_b.high - rate_b, rate_a - around_a.low)),
        _fisher(a, b),
    )


def _fisher(a: Tally, b: Tally) -> float:
    first, chances = hypergeometric(a[1] + b[1], a[0] + b[0], b[1])
    seen = chances[b[0] - first] if 0 <= b[0] - first < len(chances) else 0.0
    return fsum(chance for chance in chances if chance <= seen * (1 + 1e-9)) / fsum(chances)


def two_means(a: Sequence[float], b: Sequence[float]) -> Difference | None:
    """Welch's test and 95% interval for finite values.

    None when the noise cannot be estimated: an arm has fewer than two values, or neither arm varies.
    """
    if min(len(a), len(b)) < 2 or (min(a) == max(a) and min(b) == max(b)):
        return None
    (mean_a, error_a), (mean_b, error_b) = _mean_and_error(a), _mean_and_error(b)
    delta, error = mean_b - mean_a, hypot(error_a, error_b)
    df = 1 / ((error_a / error) ** 4 / (len(a) - 1) + (error_b / error) ** 4 / (len(b) - 1))
    margin = student_95(df) * error
    return Difference(delta, delta - margin, delta + margin, student_beyond(delta / error, df))


def _mean_and_error(values: Sequence[float]) -> tuple[float, float]:
    n = len(values)
    mean = fsum(values) / n
    return mean, dist(values, [mean] * n) / sqrt(n * (n - 1))
