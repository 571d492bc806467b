import json
import os
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from pytest import approx

from evalpin.stats.agreement import Confusion, corrected_rate, kappa, tnr, tpr
from evalpin.stats.paired import mean_change, paired_interval, within_case_test
from evalpin.stats.rates import mean_rate, pass_at_k, pass_hat_k

DATA = os.environ.get("EVALPIN_REAL_DATA")
pytestmark = pytest.mark.skipif(not DATA, reason="EVALPIN_REAL_DATA does not name the folder of real data")


def rows(name):
    return [json.loads(line) for line in Path(DATA, name).read_bytes().splitlines()]


def tallies(name):
    trials = defaultdict(list)
    for row in rows(name):
        trials[row["case"]].append(row["passed"])
    return {case: (sum(passed), len(passed)) for case, passed in trials.items()}


def test_tau_bench():
    run = list(tallies("tau-bench/gpt-4o__airline.jsonl").values())
    assert [pass_hat_k(run, k) for k in (1, 2, 3, 4)] == approx([0.420, 0.273, 0.220, 0.200], abs=5e-4)
    assert [pass_at_k(run, k) for k in (2, 3, 4)] == approx([0.5667, 0.66, 0.72], abs=5e-5)


def test_cruxeval():
    run = list(tallies("cruxeval/codellama-7b__input.jsonl").values())
    found = pass_at_k(run, 1), pass_at_k(run, 5), pass_hat_k(run, 5)
    assert found == approx((0.3595, 0.449911, 0.280689), abs=5e-7)


def test_swebench_pro():
    old, new = (tallies(f"swebench-pro/claude-{v}sonnet-10132025.jsonl") for v in ("4", "45"))
    pairs = [(old[case], new[case]) for case in old if case in new]
    flips = Counter(after[0] - before[0] for before, after in pairs)
    assert (len(pairs), flips[1], flips[-1]) == (562, 59, 47)
    assert [mean_rate(side) for side in zip(*pairs, strict=True)] == approx([0.4270, 0.4484], abs=5e-5)
    assert within_case_test(pairs).p_value > 0.05
    low, high = paired_interval(pairs)
    assert low < 0 < 12 / 562 < high
    added = [new[case] for case in new if case not in old]
    assert mean_change(pairs, added) == approx(0.4370 - 0.4270, abs=1e-4)


@pytest.mark.parametrize(
    "judge, cells, figures",
    [
        ("bem", (598, 217, 71, 601), (0.7337, 0.8943, 0.6163)),
        ("text-davinci-003", (666, 149, 93, 581), (0.8172, 0.8620, 0.6743)),
        ("gpt-4", (678, 137, 89, 582), (0.8319, 0.8674, 0.6949)),
    ],
)
def test_nq301_calibration(judge, cells, figures):
    labels = {row["id"]: row["label"] for row in rows("nq301/calibration/labels.jsonl")}
    seen = Counter((labels[r["id"]], r["verdict"]) for r in rows(f"nq301/calibration/verdicts_{judge}.jsonl"))
    c = Confusion(seen[True, True], seen[True, False], seen[False, True], seen[False, False])
    assert c == cells
    assert (tpr(c), tnr(c), kappa(c)) == approx(figures, abs=5e-5)
    run = [(1, 1)] * (c.tp + c.fp) + [(0, 1)] * (c.fn + c.tn)
    assert corrected_rate(run, c)[0] == approx((c.tp + c.fn) / sum(c))
