import random
import subprocess
import sys
from itertools import combinations

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from evalpin.stats.rates import clopper_pearson, mean_rate, pass_at_k, pass_hat_k, score_interval, wilson

COUNTS = [(0, 1), (1, 1), (0, 120), (1, 120), (94, 120), (120, 120), (3, 100_000), (412_345, 1_000_000)]


def test_every_case_weighs_the_same_in_any_order():
    assert mean_rate([(10, 10), (0, 1)]) == 0.5
    tallies = [(k, n) for n in range(1, 30) for k in range(n)]
    assert mean_rate(tallies) == mean_rate(random.Random(1).sample(tallies, len(tallies)))


def test_no_cases_are_not_a_rate_of_zero():
    with pytest.raises(ValueError, match="at least one case"):
        mean_rate([])
    assert score_interval([]) == wilson(0, 0) == clopper_pearson(0, 0) == (0, 1)
    assert pass_hat_k([], 1) is pass_at_k([], 1) is None


@pytest.mark.parametrize("k, n", COUNTS)
def test_binomial_intervals_agree_with_statsmodels(k, n):
    assert wilson(k, n) == approx(proportion_confint(k, n, method="wilson"))
    assert clopper_pearson(k, n) == approx(proportion_confint(k, n, method="beta"))


@pytest.mark.parametrize("k, n", COUNTS[:6])
@pytest.mark.parametrize("trials", [1, 5])
def test_cases_that_never_vary_give_wilsons_interval(k, n, trials):
    assert score_interval([(trials, trials)] * k + [(0, trials)] * (n - k)) == wilson(k, n)


def test_identical_cases_still_leave_room_for_others():
    low, high = score_interval([(4, 5)] * 20)
    assert low < 0.7 and high > 0.82


def test_many_cases_give_the_t_interval():
    passes = np.random.default_rng(1).binomial(5, 0.7, 20_000)
    expected = stats.ttest_1samp(passes / 5, 0).confidence_interval()
    assert score_interval([(int(k), 5) for k in passes]) == approx(tuple(expected), abs=1e-4)


@pytest.mark.parametrize("k", [1, 2, 3])
def test_pass_k_agrees_with_every_choice_of_trials(k):
    tallies = [(0, 3), (2, 3), (2, 3), (4, 6), (5, 5)]
    draws = [list(combinations([True] * p + [False] * (n - p), k)) for p, n in tallies]
    for estimator, rule in (pass_hat_k, all), (pass_at_k, any):
        assert estimator(tallies, k) == approx(np.mean([np.mean(list(map(rule, d))) for d in draws]))


def test_pass_k_needs_k_trials_of_every_case():
    assert pass_hat_k([(5, 5), (2, 2)], 3) is pass_at_k([(5, 5), (2, 2)], 3) is None


def test_statistics_load_nothing_heavy():
    code = "import sys; from evalpin.stats import agreement, paired, unpaired; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert not {"numpy", "scipy", "statistics", "dataclasses"} & set(loaded.stdout.split())
