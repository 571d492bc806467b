import random
from fractions import Fraction
from itertools import product
from math import comb, prod, sqrt

import pytest
from pytest import approx
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import confint_proportions_2indep

from evalpin.stats import paired, strata
from evalpin.stats.paired import holm, mean_change, paired_interval, within_case_test

PASS, FAIL = (1, 1), (0, 1)


def one_trial(fixed, broke, same=0):
    return [(FAIL, PASS)] * fixed + [(PASS, FAIL)] * broke + [(PASS, PASS)] * same


def tally(rng, most):
    trials = rng.randint(1, most)
    return rng.randint(0, trials), trials


def enumerated(pairs):
    """Every way to deal each case's passes to the two sides, in exact arithmetic."""
    deals = [
        [
            (Fraction(x, n2) - Fraction(k1 + k2 - x, n1), Fraction(ways, comb(n1 + n2, k1 + k2)))
            for x in range(k1 + k2 + 1)
            if (ways := comb(n2, x) * comb(n1, k1 + k2 - x))
        ]
        for (k1, n1), (k2, n2) in pairs
    ]
    outcomes = [(abs(sum(d for d, _ in deal)), prod(p for _, p in deal)) for deal in product(*deals)]
    seen = abs(sum(Fraction(*after) - Fraction(*before) for before, after in pairs))
    return [float(sum(p for d, p in outcomes if d >= bar)) for bar in (seen, max(outcomes)[0])]


@pytest.mark.parametrize("fixed, broke", [(0, 5), (0, 6), (3, 3), (59, 47), (1, 200), (30_000, 30_700)])
def test_one_trial_is_mcnemars_exact_test(fixed, broke):
    test = within_case_test(one_trial(fixed, broke, same=40))
    assert test.p_value == approx(mcnemar([[40, fixed], [broke, 0]], exact=True).pvalue, rel=1e-8, abs=0)
    assert test.floor == approx(2 * 0.5 ** (fixed + broke), rel=1e-8, abs=0)


def test_any_trial_counts_agree_with_enumeration():
    rng = random.Random(1)
    for _ in range(300):
        pairs = [(tally(rng, 6), tally(rng, 6)) for _ in range(rng.randint(1, 5))]
        assert list(within_case_test(pairs)) == approx(enumerated(pairs), rel=1e-9), pairs


@pytest.mark.parametrize(
    "pairs, added, removed",
    [([], [], []), ([((5, 5), (5, 5))] * 9, [], []), ([], [PASS] * 9, []), ([], [], [FAIL] * 9)],
)
def test_no_evidence_could_never_be_significant(pairs, added, removed):
    assert within_case_test(pairs, added, removed) == (1, 1)


def test_changes_that_cancel_are_not_significant():
    assert within_case_test([((5, 5), (0, 5))] * 20 + [(FAIL, PASS)] * 20).p_value == 1
    pairs = [((5, 5), (5, 5))] * 40 + [((0, 5), (5, 5))] * 10
    added = [(0, 5)] * 11 + [(2, 5)] * 3
    assert mean_change(pairs, added) == approx(0)
    assert within_case_test(pairs, added).p_value == 1


def test_one_in_twenty_reaches_five_percent():
    assert holm([within_case_test([((19, 19), FAIL)])]) == [True]


def test_added_or_removed_cases_alone_are_fishers_test():
    kept = [(PASS, PASS)] * 16 + [(FAIL, FAIL)] * 4
    moved = [PASS] * 7 + [FAIL] * 13
    fisher = approx(stats.fisher_exact([[16, 4], [7, 13]]).pvalue)
    assert within_case_test(kept, added=moved).p_value == fisher
    assert within_case_test(kept, removed=moved).p_value == fisher
    assert within_case_test([], moved, [before for before, _ in kept]).p_value == fisher


def test_one_kept_case_does_not_hide_a_replaced_suite():
    assert within_case_test([(PASS, PASS)], [FAIL] * 50, [PASS] * 50).p_value < 1e-20


def test_order_and_direction_do_not_matter_and_results_stay_in_range():
    rng = random.Random(2)
    for _ in range(150):
        pairs = [(tally(rng, 5), tally(rng, 5)) for _ in range(rng.randint(1, 8))]
        added, removed = ([tally(rng, 5) for _ in range(rng.randint(0, 4))] for _ in range(2))
        test, interval = within_case_test(pairs, added, removed), paired_interval(pairs, added, removed)
        assert 0 < test.floor <= test.p_value <= 1
        assert -1 <= interval.low <= mean_change(pairs, added, removed) <= interval.high <= 1
        assert within_case_test(pairs[::-1], added[::-1], removed[::-1]) == test
        backwards = [(after, before) for before, after in pairs]
        assert paired_interval(backwards, removed, added) == approx((-interval.high, -interval.low))
        assert within_case_test(backwards, removed, added) == approx(test)


@pytest.mark.parametrize(
    "pairs",
    [
        [((2, 5), (3, 5))] * 140 + [((3, 5), (2, 5))] * 90,
        [((5, 10), (6, 10))] * 80 + [((6, 10), (5, 10))] * 45 + one_trial(2, 1),
        [((1, 3), (3, 7))] * 300,
    ],
)
def test_the_normal_approximation_is_close_to_the_exact_sum(pairs, monkeypatch):
    approximate = within_case_test(pairs).p_value
    monkeypatch.setattr(strata, "_SMOOTH", 10**6)
    exact = within_case_test(pairs).p_value
    assert approximate != exact
    assert approximate == approx(exact, rel=0.1)


def test_the_grid_is_close_to_the_exact_sum(monkeypatch):
    pairs = [((n1 // 2, n1), (n2 // 2 + 1, n2)) for n1, n2 in product((5, 7, 11), (6, 9))] * 2
    approximate = within_case_test(pairs).p_value
    monkeypatch.setattr(strata, "_EXACT_OUTCOMES", 10**12)
    monkeypatch.setattr(strata, "_NEGLIGIBLE", 1e-9)
    assert approximate == approx(within_case_test(pairs).p_value, rel=0.03)


@pytest.mark.parametrize("fixed, broke, same", [(0, 0, 120), (0, 5, 115), (59, 47, 456)])
def test_one_trial_interval_is_bonett_price(fixed, broke, same):
    n = fixed + broke + same + 2
    up, down = (fixed + 1) / n, (broke + 1) / n
    expected = stats.norm.interval(0.95, up - down, sqrt((up + down - (up - down) ** 2) / n))
    assert paired_interval(one_trial(fixed, broke, same)) == approx(expected)


def test_interval_without_pairs_is_agresti_caffo():
    expected = confint_proportions_2indep(7, 20, 16, 25, method="agresti-caffo")
    assert paired_interval([], [PASS] * 7 + [FAIL] * 13, [PASS] * 16 + [FAIL] * 9) == approx(expected)


def test_interval_with_an_empty_side_rules_nothing_out():
    assert paired_interval([]) == paired_interval([], [PASS]) == (-1, 1)


def test_holm_agrees_with_statsmodels():
    rng = random.Random(3)
    for _ in range(8):
        p_values = [rng.uniform(0, 0.05) for _ in range(rng.randint(1, 5))]
        expected = list(multipletests(p_values, method="holm")[0])
        assert holm([paired.Test(p, 0) for p in p_values]) == expected


def test_holm_leaves_out_tests_that_could_not_reach_alpha():
    tests = [paired.Test(0.0625, 0.0625), paired.Test(0.04, 0.001), paired.Test(1, 1)]
    assert holm(tests) == [None, True, None]
    assert holm([]) == []
