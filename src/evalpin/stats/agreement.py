"""How well a judge agrees with its labels, and a pass rate corrected for its errors."""

from collections.abc import Sequence
from math import hypot, sqrt
from typing import NamedTuple

from evalpin.stats.distributions import Z95, crossing
from evalpin.stats.rates import Interval, Tally, mean_rate, score_interval, wilson


class Confusion(NamedTuple):
    """Verdicts against labels. Positive means pass."""

    tp: int
    fn: int
    fp: int
    tn: int


def tpr(c: Confusion) -> float | None:
    return c.tp / (c.tp + c.fn) if c.tp + c.fn else None


def tnr(c: Confusion) -> float | None:
    return c.tn / (c.tn + c.fp) if c.tn + c.fp else None


def kappa(c: Confusion) -> float | None:
    """Cohen's kappa; None when labels and verdicts are all one and the same class."""
    by_chance = _chance_disagreement(*c)
    return 2 * (c.tp * c.tn - c.fn * c.fp) / by_chance if by_chance else None


def _chance_disagreement(tp: float, fn: float, fp: float, tn: float) -> float:
    return (tp + fn) * (fn + tn) + (fp + tn) * (tp + fp)


def kappa_interval(c: Confusion) -> Interval | None:
    """A 95% delta-method interval after adding one item to each cell, stretched to hold the estimate.

    Without the added items, perfect agreement on ten labels would have an interval of no width.
    """
    estimate = kappa(c)
    if estimate is None:
        return None
    cells = tp, fn, fp, tn = [count + 1 for count in c]
    by_chance = _chance_disagreement(*cells)
    centre = 2 * (tp * tn - fn * fp) / by_chance
    slopes = (
        2 * tn - centre * (fn + fp + 2 * tn),
        -2 * fp - centre * (tp + 2 * fn + tn),
        -2 * fn - centre * (tp + 2 * fp + tn),
        2 * tp - centre * (fn + fp + 2 * tp),
    )
    margin = Z95 * sqrt(sum(n * slope**2 for n, slope in zip(cells, slopes, strict=True))) / by_chance
    return Interval(max(-1.0, min(estimate, centre - margin)), min(1.0, max(estimate, centre + margin)))


def corrected_rate(tallies: Sequence[Tally], c: Confusion) -> tuple[float, Interval] | None:
    """Rogan and Gladen's estimate of the rate that the labeller would have given, with a 95% interval.

    The interval holds every true rate that could have produced the judged one, given the noise of the run
    and of both classes of labels. None without cases, or when the judge is no better than chance.
    """
    if not tallies or c.tp * c.tn <= c.fn * c.fp:
        return None
    hits, slips = c.tp / (c.tp + c.fn), c.fp / (c.fp + c.tn)
    judged = mean_rate(tallies)
    # A judged rate that no true rate explains is moved to the nearest one that does, with its noise.
    # Left where it is, it would give an interval of no width just when the calibration fits worst.
    estimate = min(1.0, max(0.0, (judged - slips) / (hits - slips)))
    run, on_passes, on_fails = score_interval(tallies), wilson(c.tp, c.tp + c.fn), wilson(c.fp, c.fp + c.tn)

    def bound(limit: float, run_end: float, hits_end: float, slips_end: float) -> float:
        def ruled_out(rate: float) -> bool:
            noise = hypot(run_end - judged, rate * (hits_end - hits), (1 - rate) * (slips_end - slips))
            return abs(rate - estimate) * (hits - slips) > noise

        return crossing(ruled_out, estimate, limit)

    return estimate, Interval(
        bound(0.0, run.low, on_passes.high, on_fails.high), bound(1.0, run.high, on_passes.low, on_fails.low)
    )
