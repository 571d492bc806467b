"""The change in the mean over cases between two runs: is it more than noise, and how large might it be?

`pairs` hold (before, after) for the cases of both runs. `added` cases are only in the second run and
`removed` ones only in the first. The change is the second run's mean minus the first's.
"""

from collections import Counter
from collections.abc import Sequence
from math import fsum, sqrt
from typing import NamedTuple

from evalpin.stats.distributions import Z95
from evalpin.stats.rates import Interval, Tally, mean_rate
from evalpin.stats.strata import Contrast, two_sided

Pair = tuple[Tally, Tally]

_PASS, _FAIL = (1, 1), (0, 1)
_FIX_AND_BREAK = (_FAIL, _PASS), (_PASS, _FAIL)


class Test(NamedTuple):
    p_value: float
    floor: float
    """The smallest p-value that the test could have given with these margins."""


def mean_change(
    pairs: Sequence[Pair], added: Sequence[Tally] = (), removed: Sequence[Tally] = ()
) -> float | None:
    """The delta that the test and the interval are about; None when one side has no cases."""
    before = [*(pair[0] for pair in pairs), *removed]
    after = [*(pair[1] for pair in pairs), *added]
    return mean_rate(after) - mean_rate(before) if before and after else None


def within_case_test(
    pairs: Sequence[Pair], added: Sequence[Tally] = (), removed: Sequence[Tally] = ()
) -> Test:
    """The two-sided stratified exact test, trials against trials. With one trial it is McNemar's."""
    delta = mean_change(pairs, added, removed)
    if delta is None:
        return Test(1.0, 1.0)
    cases_before, cases_after = len(pairs) + len(removed), len(pairs) + len(added)
    # Each side of a pair is measured from the pair's pooled rate, which the test holds fixed.
    contrasts = [
        Contrast((n1 / cases_after + n2 / cases_before) / (n1 + n2), (k1, n1), (k2, n2), cases)
        for ((k1, n1), (k2, n2)), cases in Counter(pairs).items()
    ]
    if added or removed:
        contrasts += _turnover(pairs, added, removed)
    return Test(*two_sided(contrasts, at_most=abs(delta)))


def _turnover(pairs: Sequence[Pair], added: Sequence[Tally], removed: Sequence[Tally]) -> list[Contrast]:
    """The rest of the change as two uncorrelated draws: added against removed, and both against the kept.

    Setting each against the kept cases instead would count the noise of those twice where it cancels.
    """
    share_in = len(added) / (len(pairs) + len(added))
    share_out = len(removed) / (len(pairs) + len(removed))
    (k_in, n_in), (k_out, n_out) = came, went = _pool(added), _pool(removed)
    contrasts = []
    if added and removed:
        contrasts.append(Contrast((share_in * n_out + share_out * n_in) / (n_in + n_out), went, came))
    if pairs:
        rate = mean_rate([(k1 + k2, n1 + n2) for (k1, n1), (k2, n2) in pairs])
        # The two sides may be the very same trials, so only the thinner side's are counted.
        trials = min(_pool([pair[side] for pair in pairs])[1] for side in (0, 1))
        kept = round(rate * trials), trials
        contrasts.append(Contrast(share_in - share_out, kept, (k_in + k_out, n_in + n_out)))
    return contrasts


def _pool(tallies: Sequence[Tally]) -> Tally:
    """One tally with the mean and the precision of these cases: their sum, when trial counts are equal."""
    if not tallies:
        return 0, 0
    effective = round(len(tallies) ** 2 / fsum(1 / trials for _, trials in tallies))
    return round(mean_rate(tallies) * effective), effective


def paired_interval(
    pairs: Sequence[Pair], added: Sequence[Tally] = (), removed: Sequence[Tally] = ()
) -> Interval:
    """A 95% interval over cases for the change. With one trial it is Bonett and Price's.

    The sample gains one case that broke outright and one that was fixed outright, so a run that happens
    to hold no such case does not rule them out. Added and removed cases gain one pass and one fail each.
    """
    delta = mean_change(pairs, added, removed)
    if delta is None:
        return Interval(-1.0, 1.0)
    kept_before = len(pairs) / (len(pairs) + len(removed))
    kept_after = len(pairs) / (len(pairs) + len(added))
    groups = [
        [kept_after * k2 / n2 - kept_before * k1 / n1 for (k1, n1), (k2, n2) in [*pairs, *_FIX_AND_BREAK]],
        [(1 - kept_after) * k / n for k, n in [*added, _PASS, _FAIL]],
        [(kept_before - 1) * k / n for k, n in [*removed, _PASS, _FAIL]],
    ]
    centre = variance = 0.0
    for values in groups:
        mean = fsum(values) / len(values)
        centre += mean
        variance += fsum((value - mean) ** 2 for value in values) / len(values) ** 2
    margin = Z95 * sqrt(variance)
    return Interval(max(-1.0, min(delta, centre - margin)), min(1.0, max(delta, centre + margin)))


def holm(tests: Sequence[Test], alpha: float = 0.05) -> list[bool | None]:
    """Holm's verdicts. A test that could not have reached alpha gets None and is not in the family."""
    verdicts: list[bool | None] = [None if test.floor > alpha else False for test in tests]
    family = sorted((test.p_value, index) for index, test in enumerate(tests) if test.floor <= alpha)
    for rank, (p_value, index) in enumerate(family):
        if p_value > alpha / (len(family) - rank):
            break
        verdicts[index] = True
    return verdicts
