"""The permutation distribution of a weighted sum of differences between two rates.

Within a stratum the passes are dealt at random to the two sides, so the passes on the second side are
hypergeometric. The sum over strata is their convolution.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from math import exp, fsum, inf, prod, sqrt
from typing import NamedTuple

from evalpin.stats.distributions import Masses, binomial, hypergeometric, log_choose, normal_above
from evalpin.stats.rates import Tally

_SMOOTH = 12  # Strata are taken as normal once their joint sd is this many of their largest step.
_NEGLIGIBLE = 1e-30
_EXACT_OUTCOMES = 100_000
_GRID_WORK = 3_000_000
_TIE = 1e-7  # Sums closer than this many sd differ only by rounding.


class Contrast(NamedTuple):
    """`cases` copies of weight * (after's rate - before's rate)."""

    weight: float
    before: Tally
    after: Tally
    cases: int = 1


class _Stratum(NamedTuple):
    step: float  # What moving one pass to the second side adds to the sum.
    trials: int
    passes: int
    drawn: int

    @property
    def mean(self) -> float:
        return self.passes * self.drawn / self.trials

    @property
    def variance(self) -> float:
        n = self.trials
        return self.step**2 * self.mean * (n - self.passes) * (n - self.drawn) / (n * (n - 1))

    @property
    def ends(self) -> tuple[int, int]:
        return max(0, self.passes + self.drawn - self.trials), min(self.passes, self.drawn)

    def log_chance(self, x: int) -> float:
        ways = log_choose(self.passes, x) + log_choose(self.trials - self.passes, self.drawn - x)
        return ways - log_choose(self.trials, self.drawn)


class _Lattice:
    """All the strata with one step: their sum moves on evenly spaced points."""

    def __init__(self) -> None:
        self.strata: Counter[_Stratum] = Counter()
        self.seen = 0

    def mean(self) -> float:
        return fsum(stratum.mean * cases for stratum, cases in self.strata.items())

    def variance(self) -> float:
        return fsum(stratum.variance * cases for stratum, cases in self.strata.items())

    def masses(self) -> Masses:
        parts: list[Masses] = []
        for stratum, cases in sorted(self.strata.items()):
            one = hypergeometric(stratum.trials, stratum.passes, stratum.drawn)
            if len(one.chances) == 2:
                many = binomial(cases, one.chances[1])
                parts.append(Masses(one.first * cases + many.first, many.chances))
            else:
                parts += [one] * cases
        total, *rest = parts
        for part in rest:
            total = _convolve(_trim(total), _trim(part))
        return total

    def has_closed_form(self) -> bool:
        (stratum, cases), *others = self.strata.items()
        return not others and (cases == 1 or stratum.ends[1] - stratum.ends[0] == 1)


def two_sided(contrasts: Iterable[Contrast], at_most: float) -> tuple[float, float]:
    """The chance of a sum as far from 0 as the one seen, and the least such chance the margins allow.

    The sum seen counts as no farther from 0 than `at_most`.
    """
    found: defaultdict[float, _Lattice] = defaultdict(_Lattice)
    for weight, (k1, n1), (k2, n2), cases in contrasts:
        if weight and 0 < k1 + k2 < n1 + n2:
            step = float(f"{abs(weight) * (n1 + n2) / (n1 * n2):.13e}")
            passes, drawn = (k2, n2) if weight > 0 else (k1, n1)
            found[step].strata[_Stratum(step, n1 + n2, k1 + k2, drawn)] += cases
            found[step].seen += passes * cases
    if not found:
        return 1.0, 1.0
    lattices = dict(sorted(found.items()))
    sd = sqrt(fsum(lattice.variance() for lattice in lattices.values()))
    floor = _floor(lattices.values(), sd)
    return min(1.0, max(floor, _tails(lattices, sd, at_most))), floor


def _floor(lattices: Iterable[_Lattice], sd: float) -> float:
    strata = [item for lattice in lattices for item in lattice.strata.items()]
    reach = [abs(fsum(n * s.step * (s.ends[end] - s.mean) for s, n in strata)) for end in (0, 1)]
    farthest = [end for end in (0, 1) if reach[end] >= max(reach) - _TIE * sd]
    chance = fsum(exp(fsum(n * s.log_chance(s.ends[end]) for s, n in strata)) for end in farthest)
    return min(1.0, float(f"{chance:.11e}"))  # Rounded, so that 1 in 20 is not above 5%.


def _tails(lattices: dict[float, _Lattice], sd: float, at_most: float) -> float:
    smooth_up_to, smooth_sd = _smooth_part(lattices)
    exact = {step: lattice.masses() for step, lattice in lattices.items() if step > smooth_up_to}
    if len(exact) > 1:
        exact = {step: _trim(masses) for step, masses in exact.items()}
    unit = sd * _resolution([len(masses.chances) for masses in exact.values()])

    sums, seen = {0: 1.0}, 0.0
    for step, lattice in lattices.items():
        mean = lattice.mean()
        if step not in exact:
            seen += step * (lattice.seen - mean)
            continue
        # The sum seen is rounded just as its rivals are, so a coarse grid still gives a valid test.
        seen += unit * round(step * (lattice.seen - mean) / unit)
        grown: defaultdict[int, float] = defaultdict(float)
        likely = [item for item in sums.items() if item[1] > _NEGLIGIBLE]
        for x, chance in enumerate(exact[step].chances, exact[step].first):
            move = round(step * (x - mean) / unit)
            for point, so_far in likely:
                grown[point + move] += so_far * chance
        sums = grown

    bar = min(abs(seen), at_most) - _TIE * sd
    if smooth_sd:
        bar -= min(lattices) / 2  # Continuity correction.
    if bar <= 0:
        return 1.0
    if not smooth_sd:
        return float(f"{fsum(chance for point, chance in sums.items() if abs(point) * unit >= bar):.11e}")
    return fsum(
        chance * normal_above((bar + side * point * unit) / smooth_sd)
        for point, chance in sums.items()
        for side in (-1, 1)
    )


def _smooth_part(lattices: dict[float, _Lattice]) -> tuple[float, float]:
    """The largest step up to which the strata together are close to normal, and their sd."""
    part, variance = (-inf, 0.0), 0.0
    if len(lattices) == 1 and all(lattice.has_closed_form() for lattice in lattices.values()):
        return part
    for step, lattice in lattices.items():
        variance += lattice.variance()
        if sqrt(variance) >= _SMOOTH * step:
            part = step, sqrt(variance)
    return part


def _resolution(sizes: list[int]) -> float:
    """The grid's spacing in sd: as good as none, unless there are too many distinct sums to list."""
    if len(sizes) < 2 or prod(sizes) <= _EXACT_OUTCOMES:
        return _TIE / 1000
    return 20 / max(400, _GRID_WORK // sum(sizes))


def _trim(masses: Masses) -> Masses:
    start, stop = 0, len(masses.chances)
    while masses.chances[start] < _NEGLIGIBLE:
        start += 1
    while masses.chances[stop - 1] < _NEGLIGIBLE:
        stop -= 1
    return Masses(masses.first + start, masses.chances[start:stop])


def _convolve(a: Masses, b: Masses) -> Masses:
    short, long = sorted((a.chances, b.chances), key=len)
    out = [0.0] * (len(short) + len(long) - 1)
    for start, chance in enumerate(short):
        window = slice(start, start + len(long))
        out[window] = [old + chance * new for old, new in zip(out[window], long, strict=True)]
    return Masses(a.first + b.first, out)
