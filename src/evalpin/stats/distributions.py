"""The few distributions that the estimators need, without the start-up cost of SciPy."""

from collections.abc import Callable
from math import erfc, exp, fsum, lgamma, log, log1p, sqrt
from typing import NamedTuple

Z95 = 1.959963984540054
_UNDERFLOW = 1e-300


class Masses(NamedTuple):
    """A distribution on the integers first, first + 1, ..."""

    first: int
    chances: list[float]


def _from_ratios(low: int, high: int, mode: int, ratio: Callable[[int], float]) -> Masses:
    """Walk outward from the mode, given ratio(x) = P(x + 1) / P(x), until the tails underflow."""
    below, above = [1.0], [1.0]
    for x in range(mode - 1, low - 1, -1):
        if below[-1] < _UNDERFLOW:
            break
        below.append(below[-1] / ratio(x))
    for x in range(mode, high):
        if above[-1] < _UNDERFLOW:
            break
        above.append(above[-1] * ratio(x))
    weights = below[:0:-1] + above
    total = fsum(weights)
    return Masses(mode - len(below) + 1, [weight / total for weight in weights])


def binomial(n: int, p: float) -> Masses:
    odds = p / (1 - p)
    return _from_ratios(0, n, min(n, int((n + 1) * p)), lambda x: odds * (n - x) / (x + 1))


def hypergeometric(total: int, marked: int, drawn: int) -> Masses:
    """How many marked items turn up in a draw without replacement."""
    spare = total - marked - drawn
    return _from_ratios(
        max(0, -spare),
        min(marked, drawn),
        (drawn + 1) * (marked + 1) // (total + 2),
        lambda x: (marked - x) * (drawn - x) / ((x + 1) * (spare + x + 1)),
    )


def log_choose(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)


def normal_above(z: float) -> float:
    return erfc(z / sqrt(2)) / 2


def beta_below(x: float, a: float, b: float) -> float:
    """The regularised incomplete beta function, by its continued fraction (Lentz's method)."""
    if x <= 0 or x >= 1:
        return float(x >= 1)
    front = exp(lgamma(a + b) - lgamma(a) - lgamma(b) + a * log(x) + b * log1p(-x))
    mirrored = x > (a + 1) / (a + b + 2)  # The fraction converges quickly on one side only.
    if mirrored:
        x, a, b = 1 - x, b, a
    fraction, upper, lower, change, m = 1.0, 1.0, 0.0, 0.0, 0
    while abs(change - 1) > 1e-14:
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        m += 1
        even = m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m))
        change = 1.0
        for term in (odd, even):
            lower = 1 / ((1 + term * lower) or _UNDERFLOW)
            upper = (1 + term / upper) or _UNDERFLOW
            change *= upper * lower
        fraction *= change
    tail = front / (a * fraction)
    return 1 - tail if mirrored else tail


def student_beyond(t: float, df: float) -> float:
    """P(|T| >= |t|)."""
    return beta_below(df / (df + t * t), df / 2, 0.5)


def student_95(df: float) -> float:
    """The t that leaves 5% in the two tails, for df >= 1."""
    return crossing(lambda t: student_beyond(t, df) <= 0.05, 1.0, 13.0)


def crossing(reached: Callable[[float], bool], start: float, end: float) -> float:
    """Where `reached` turns true on the way from start to end, by bisection."""
    for _ in range(56):
        middle = (start + end) / 2
        start, end = (start, middle) if reached(middle) else (middle, end)
    return end
