"""Finding where a noisy pass rate steps down along a line of commits. Pure: trials come from a callback.

The model is one step: trials pass at one unknown rate before some position, and at a lower one from it on. Each
trial updates the chance of every position, and of there being no step. The next trials go where they halve it.
A step is believed only if it also fits much better than a decline spread over many commits.
"""

from collections.abc import Callable, Mapping
from functools import lru_cache
from itertools import accumulate, pairwise
from math import exp, inf, log
from typing import Literal, NamedTuple

from evalpin.stats.rates import Tally

# Gives the tally of this many new trials at a position, or None for a commit that cannot run.
Sampler = Callable[[int, int], Tally | None]

SURE = 0.99
MOST_TRIALS = 600
# Pass rates and their prior weights: most cases nearly always pass or nearly always fail.
_RATES = {0.01: 4, 0.1: 2, 0.2: 1, 0.35: 1, 0.5: 1, 0.65: 1, 0.8: 1, 0.9: 2, 0.99: 4}
_STEPS = [
    (high, low, _RATES[good] * _RATES[bad])
    for high, good in enumerate(_RATES)
    for low, bad in enumerate(_RATES)
    if good - bad > 0.14
]
# The odds of a step between two commits, from their own trials, at which: the search starts; it is given up; a
# culprit is believed. The last guards against a history that has more than one step.
_ODDS_TO_START, _ODDS_TO_QUIT, _ODDS_TO_BELIEVE = 10, 1 / 30, 100
_FEWEST_TO_QUIT, _MOST_AT_AN_END, _CLOSE_CALL = 15, 60, 10
# The fewest commits that a decline is spread over, and how many placings of it across a gap are tried.
_STEEPEST, _PLACINGS = 8, 4
# How much likelier than the others a position is, if it broke another case.
_SUSPICION = 1.0


class Located(NamedTuple):
    # `same`: the ends show no drop. `unclear`: the trials ran out, as they do on a gradual decline.
    verdict: Literal["found", "same", "unclear"]
    # The step is after `good` and not after `bad`.
    good: int
    bad: int
    confidence: float
    tallies: dict[int, Tally]

    @property
    def partial(self) -> bool:
        """Whether the trials show a drop before `good` or after `bad` too."""
        at = self.tallies
        pairs = ((min(at), self.good), (self.bad, max(at)))
        return any(_log_odds(at[old], at[new]) >= log(_ODDS_TO_START) for old, new in pairs if old != new)


def _log_mean(terms: list[tuple[float, float]]) -> float:
    """The logarithm of a weighted mean, from the logarithms of its values."""
    top = max(value for value, _ in terms)
    return top + log(sum(weight * exp(value - top) for value, weight in terms) / sum(w for _, w in terms))


@lru_cache(4096)
def _fits(passed: int, trials: int) -> list[float]:
    return [passed * log(rate) + (trials - passed) * log(1 - rate) for rate in _RATES]


@lru_cache(4096)
def _log_odds(before: Tally, after: Tally) -> float:
    """For a step down between these trials, against one rate for both."""
    good, bad = _fits(*before), _fits(*after)
    step = _log_mean([(good[high] + bad[low], weight) for high, low, weight in _STEPS])
    return step - _log_mean([(a + b, w) for a, b, w in zip(good, bad, _RATES.values(), strict=True)])


def _plus(a: Tally, b: Tally) -> Tally:
    return a[0] + b[0], a[1] + b[1]


class _Search:
    def __init__(self, last: int, sample: Sampler, suspects: Mapping[int, int]) -> None:
        self.last, self.sample = last, sample
        self.runnable = list(range(last + 1))
        self.tallies: dict[int, Tally] = {}
        weights = [0.0, *(1 + _SUSPICION * last * suspects.get(at, 0) for at in range(1, last + 1))]
        total = sum(weights)
        self.prior_up_to = [mass / total for mass in accumulate(weights)]

    def at(self, position: int) -> Tally:
        return self.tallies.get(position, (0, 0))

    def probe(self, position: int) -> None:
        # Starting a commit costs more than a trial, and a commit that keeps coming up is a close call.
        if counts := self.sample(position, max(2, self.at(position)[1] // 3)):
            self.tallies[position] = _plus(self.at(position), counts)
        else:
            self.runnable.remove(position)
            self.tallies.pop(position, None)

    def ends_differ(self) -> bool | None:
        while self.at(0)[1] < _MOST_AT_AN_END:
            self.probe(self.last)
            self.probe(0)
            odds = _log_odds(self.at(0), self.at(self.last))
            if odds >= log(_ODDS_TO_START):
                return True
            if odds <= log(_ODDS_TO_QUIT) and self.at(0)[1] >= _FEWEST_TO_QUIT:
                return False
        return None

    def chances(self) -> tuple[list[float], float]:
        """Of the step being in each gap between runnable commits, and of there being none."""
        passed, trials = map(sum, zip(*map(self.at, self.runnable), strict=True))
        whole = self.prior_up_to[self.runnable[-1]] - self.prior_up_to[self.runnable[0]]
        before, logs = (0, 0), []
        for good, bad in pairwise(self.runnable):
            before = _plus(before, self.at(good))
            prior = (self.prior_up_to[bad] - self.prior_up_to[good]) / whole
            logs.append(log(prior) + _log_odds(before, (passed - before[0], trials - before[1])))
        top = max(0.0, *logs)
        masses, none = [exp(each - top) for each in logs], exp(-top)
        total = sum(masses) + none
        return [mass / total for mass in masses], none / total

    def abruptness(self, gap: int) -> float:
        """The log odds of a step in this gap, against an even decline that runs through it."""
        widths = [
            width for halved in range(self.last.bit_length()) if (width := self.last >> halved) >= _STEEPEST
        ]
        if not widths:
            return inf
        tried = [
            (at - gap - 0.5, counts) for at, each in enumerate(self.runnable) if (counts := self.at(each))[1]
        ]
        rates = list(_RATES)

        def fit(width: float, done_at_gap: float) -> float:
            fallen = [(min(1.0, max(0.0, done_at_gap + offset / width)), *counts) for offset, counts in tried]
            terms: list[tuple[float, float]] = []
            for high, low, weight in _STEPS:
                levels = ((rates[high] - done * (rates[high] - rates[low]), k, n) for done, k, n in fallen)
                terms.append((sum(k * log(rate) + (n - k) * log(1 - rate) for rate, k, n in levels), weight))
            return _log_mean(terms)

        # A decline runs through as many gaps as it is wide, so it is that much likelier to be in this one.
        declines = [
            (fit(width, (placing + 0.5) / _PLACINGS) + log(width), 1.0)
            for width in widths
            for placing in range(_PLACINGS)
        ]
        return fit(1, 0.5) - _log_mean(declines)

    def close_call(self, position: int) -> None:
        """A commit that stays in doubt may be on a level of its own, between two steps. Follow the larger one."""
        first, last = self.runnable[0], self.runnable[-1]
        here, end = self.at(position), min((first, last), key=lambda each: self.at(each)[1])
        if here[1] < _CLOSE_CALL:
            return self.probe(position)
        above, below = _log_odds(self.at(first), here), _log_odds(here, self.at(last))
        if min(above, below) < log(_ODDS_TO_START):
            return self.probe(end if self.at(end)[1] < here[1] else position)
        at = self.runnable.index(position)
        self.runnable = self.runnable[: at + 1] if above >= below else self.runnable[at:]

    def run(self) -> Located:
        if not (differ := self.ends_differ()):
            return Located("unclear" if differ is None else "same", 0, self.last, 0.0, self.tallies)
        while True:
            chances, none = self.chances()
            best = max(range(len(chances)), key=chances.__getitem__)
            good, bad = self.runnable[best : best + 2]
            if (
                chances[best] >= SURE
                and _log_odds(self.at(good), self.at(bad)) >= log(_ODDS_TO_BELIEVE)
                and (abrupt := self.abruptness(best)) >= log(_ODDS_TO_BELIEVE)
            ):
                return Located("found", good, bad, chances[best] / (1 + exp(-abrupt)), self.tallies)
            if none >= SURE:
                narrowed = (self.runnable[0], self.runnable[-1]) != (0, self.last)
                return Located("unclear" if narrowed else "same", 0, self.last, 0.0, self.tallies)
            up_to = [0.0, *accumulate(chances)]
            if sum(trials for _, trials in self.tallies.values()) >= MOST_TRIALS:
                # The chances assume one step, and running out of trials is a sign that there is none.
                return Located("unclear", 0, self.last, 0.0, self.tallies)
            if chances[best] >= SURE or none > up_to[-1] - chances[best]:
                # What is in doubt is whether there is a step, not where.
                pair = (good, bad) if chances[best] > up_to[-1] / 2 else (self.runnable[0], self.runnable[-1])
                self.probe(min(pair, key=lambda position: self.at(position)[1]))
            else:
                middle = min(range(1, len(chances)), key=lambda at: abs(up_to[at] - up_to[-1] / 2))
                self.close_call(self.runnable[middle])


def fell_already(sample: Callable[[int], Tally | None], before: Tally, after: Tally) -> bool:
    """Whether a commit that should do as `before` does as `after` instead."""
    good, bad = ((passed + 0.5) / (trials + 1) for passed, trials in (before, after))
    odds = 0.0
    for _ in range(_MOST_AT_AN_END // 2):
        if abs(odds) >= log(_ODDS_TO_BELIEVE) or not (counts := sample(2)):
            break
        odds += counts[0] * log(bad / good) + (counts[1] - counts[0]) * log((1 - bad) / (1 - good))
    return odds > 0


def locate(last: int, sample: Sampler, suspects: Mapping[int, int] | None = None) -> Located:
    """The step between positions 0 and `last`, both of which must be able to run.

    `suspects` counts, by position, the other cases that broke there.
    """
    return _Search(last, sample, suspects or {}).run()
