"""Error rates on a typical suite: 120 cases, of which 84 always pass, 18 never and 18 are flaky."""

import numpy as np
import pytest

from evalpin.stats.agreement import Confusion, corrected_rate, kappa_interval
from evalpin.stats.paired import paired_interval, within_case_test
from evalpin.stats.rates import score_interval

MEAN = (84 + 18 * 0.5) / 120


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def suite(rng):
    return np.r_[np.ones(84), np.zeros(18), rng.uniform(0.2, 0.8, 18)]


def other_cases(rng):
    return rng.choice(suite(rng), 120)


def run(rng, rates, trials=5):
    return [(passes, trials) for passes in rng.binomial(trials, rates).tolist()]


def two_runs(rng, before, after):
    return list(zip(run(rng, before), run(rng, after), strict=True))


def coverage(intervals, truth):
    return np.mean([low <= truth <= high for low, high in intervals])


@pytest.mark.parametrize("broken, least, most", [(0, 0.01, 0.05), (5, 0.9, 1)])
def test_alarms(rng, broken, least, most):
    def alarm():
        before = suite(rng)
        after = np.r_[np.zeros(broken), before[broken:]]
        return within_case_test(two_runs(rng, before, after)).p_value <= 0.05

    assert least <= np.mean([alarm() for _ in range(600)]) <= most


@pytest.mark.parametrize("flaky", [True, False])
@pytest.mark.parametrize("broken", [1, 3, 5])
def test_the_paired_interval_covers_a_few_breaks(rng, broken, flaky):
    def interval():
        before = other_cases(rng)
        before = before if flaky else np.floor(before)
        breaks = (before == 1) & (rng.random(120) < broken / 84)
        return paired_interval(two_runs(rng, before, before - breaks))

    assert coverage((interval() for _ in range(800)), -broken / 120) >= 0.93


def test_the_paired_interval_covers_with_added_and_removed_cases(rng):
    def interval():
        kept, added, removed = np.split(other_cases(rng), [60, 100])
        return paired_interval(two_runs(rng, kept, kept), run(rng, added / 2), run(rng, removed))

    assert coverage((interval() for _ in range(800)), -0.4 * MEAN / 2) >= 0.93


def test_the_score_interval_covers(rng):
    assert coverage((score_interval(run(rng, other_cases(rng))) for _ in range(1500)), MEAN) >= 0.93


def test_the_score_interval_allows_for_rare_cases_that_always_fail(rng):
    samples = (run(rng, 0.99 * (rng.random(120) < 0.98)) for _ in range(1500))
    assert coverage(map(score_interval, samples), 0.99 * 0.98) >= 0.93


@pytest.mark.parametrize("labels, accuracy", [(10, 0.8), (10, 0.98), (30, 0.9)])
def test_calibration_intervals_cover(rng, labels, accuracy):
    right = rng.binomial(labels, accuracy, (800, 2)).tolist()
    tables = [Confusion(tp, labels - tp, labels - tn, tn) for tp, tn in right]
    assert coverage(map(kappa_interval, tables), 2 * accuracy - 1) >= 0.93
    runs = (run(rng, 1 - accuracy + other_cases(rng) * (2 * accuracy - 1)) for _ in tables)
    assert (
        coverage((interval for _, interval in filter(None, map(corrected_rate, runs, tables))), MEAN) >= 0.93
    )
