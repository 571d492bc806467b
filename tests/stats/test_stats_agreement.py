from itertools import product

import pytest
from pytest import approx
from statsmodels.stats.inter_rater import cohens_kappa

from evalpin.stats.agreement import Confusion, corrected_rate, kappa, kappa_interval, tnr, tpr
from evalpin.stats.rates import score_interval


def judged(passes, cases):
    return [(1, 1)] * passes + [(0, 1)] * (cases - passes)


@pytest.mark.parametrize("cells", [(40, 10, 5, 45), (9, 1, 3, 7), (90, 4, 3, 3), (2, 8, 9, 1)])
def test_kappa_agrees_with_statsmodels(cells):
    tp, fn, fp, tn = cells
    assert kappa(Confusion(*cells)) == approx(cohens_kappa([[tp, fn], [fp, tn]]).kappa)
    padded = cohens_kappa([[tp + 1, fn + 1], [fp + 1, tn + 1]])
    assert kappa_interval(Confusion(*cells)) == approx((padded.kappa_low, padded.kappa_upp))


def test_a_missing_class_is_unknown():
    passes_only = Confusion(12, 0, 0, 0)
    assert tpr(passes_only) == 1
    assert tnr(passes_only) is kappa(passes_only) is kappa_interval(passes_only) is None
    assert tpr(Confusion(0, 0, 1, 3)) is None
    assert tnr(Confusion(0, 0, 1, 3)) == 0.75


def test_perfect_agreement_on_few_labels_leaves_doubt():
    low, high = kappa_interval(Confusion(10, 0, 0, 10))
    assert low < 0.7 and high == 1


def test_intervals_hold_their_estimate_and_have_width():
    for c in map(Confusion._make, product((0, 1, 4, 50), repeat=4)):
        if kappa(c) is not None:
            low, high = kappa_interval(c)
            assert -1 <= low <= kappa(c) <= high <= 1 and low < high
        for passes in 0, 13, 20:
            if result := corrected_rate(judged(passes, 20), c):
                rate, (low, high) = result
                assert 0 <= low <= rate <= high <= 1 and high - low > 0.1


def test_the_correction_undoes_the_judges_errors():
    # A true 75% is judged as 0.75 * 0.9 + 0.25 * 0.3.
    assert corrected_rate(judged(75, 100), Confusion(90, 10, 30, 70))[0] == approx(0.75)
    assert corrected_rate(judged(60, 100), Confusion(90, 10, 30, 70))[0] == approx(0.5)


def test_a_flawless_judge_leaves_only_the_noise_of_the_run():
    tallies = [(5, 5)] * 30 + [(2, 5)] * 20
    interval = corrected_rate(tallies, Confusion(10**7, 0, 0, 10**7))[1]
    assert interval == approx(score_interval(tallies))


def test_a_huge_run_keeps_the_noise_of_few_labels():
    low, high = corrected_rate(judged(5000, 10_000), Confusion(9, 1, 1, 9))[1]
    assert high - low > 0.4


@pytest.mark.parametrize("cells", [(5, 5, 5, 5), (1, 9, 9, 1), (10, 0, 10, 0), (9, 1, 0, 0), (0, 0, 0, 0)])
def test_a_judge_no_better_than_chance_corrects_nothing(cells):
    assert corrected_rate(judged(5, 10), Confusion(*cells)) is None
