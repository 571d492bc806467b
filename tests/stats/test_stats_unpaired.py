import numpy as np
import pytest
from pytest import approx
from scipy import stats
from statsmodels.stats.proportion import confint_proportions_2indep

from evalpin.stats.unpaired import two_means, two_rates


@pytest.mark.parametrize(
    "a, b",
    [
        ((0, 1), (1, 1)),
        ((0, 30), (0, 9)),
        ((3, 10), (7, 10)),
        ((48, 80), (56, 70)),
        ((1, 1000), (3, 12)),
        ((0, 5000), (5000, 5000)),
        ((400_000, 500_000), (401_000, 500_000)),
    ],
)
def test_rates_agree_with_fisher_and_newcombe(a, b):
    delta, low, high, p_value = two_rates(a, b)
    assert delta == approx(b[0] / b[1] - a[0] / a[1])
    assert (low, high) == approx(confint_proportions_2indep(*b, *a, method="newcomb"))
    assert p_value == approx(stats.fisher_exact([[k, n - k] for k, n in (a, b)]).pvalue)


@pytest.mark.parametrize("size_a, size_b", [(2, 2), (2, 50), (30, 7), (100_000, 80_000)])
@pytest.mark.parametrize("offset", [0, 10**6])
def test_means_agree_with_welch(size_a, size_b, offset):
    rng = np.random.default_rng(1)
    a, b = rng.normal(offset, 3, size_a), rng.normal(offset + 0.02, 1, size_b)
    welch = stats.ttest_ind(b, a, equal_var=False)
    expected = (b.mean() - a.mean(), *welch.confidence_interval(), welch.pvalue)
    assert two_means(a.tolist(), b.tolist()) == approx(expected, rel=1e-5, abs=1e-8)


def test_equal_means_and_one_steady_arm():
    assert two_means([2, 2, 2], [1, 3]).p_value == 1


@pytest.mark.parametrize("a, b", [([], [1, 2]), ([1, 2], [3]), ([0.1] * 3, [0.7] * 3)])
def test_means_without_measurable_noise_are_unknown(a, b):
    assert two_means(a, b) is None
