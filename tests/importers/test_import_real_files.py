import json
import os
from pathlib import Path

import pytest
from result_files import outcomes

from evalpin.errors import EvalpinError
from evalpin.runs.importers import Options, read_results

pytestmark = pytest.mark.skipif(
    not os.environ.get("EVALPIN_REAL_DATA"), reason="EVALPIN_REAL_DATA is not set"
)
DATA = Path(os.environ.get("EVALPIN_REAL_DATA", ""))
IDS = [f"refund-{n:03}" for n in range(1, 13)]


def harness(name, **options):
    return read_results(DATA / "harness" / name, Options(**{"threshold": 0.7, "known_ids": IDS} | options))


def expected(tool):
    found = json.loads((DATA / "harness" / tool / "expected.json").read_text())
    return found.get("by_exception_type", found)


def by_text(given):
    return given if isinstance(given, str) else None


@pytest.mark.parametrize("side", ["before", "after"])
@pytest.mark.parametrize(
    "kind",
    [
        "inspect.eval",
        "inspect.json",
        "promptfoo.json",
        "promptfoo.jsonl",
        "pydantic-evals.json",
        "deepeval.json",
        "pytest.xml",
    ],
)
def test_before_and_after(kind, side):
    tool, suffix = kind.split(".")
    found = harness(f"{tool}/{side}.{suffix}", threshold=0.7 if tool == "inspect" else None)
    assert outcomes(found) == expected(tool)[side]
    assert not found.aborted and {trial.trial for trial in found.trials} == {0, 1, 2}


@pytest.mark.parametrize("name", ["inspect/pr/pr.eval", "promptfoo/pr/pr.json"])
def test_pull_request(name):
    changed = {"refund-006": ["pass"] * 3, "refund-011": ["fail"] * 3}
    assert outcomes(harness(name)) == expected(name.split("/")[0])["after"] | changed


def test_rescored_log():
    name, before = "inspect/pr/before-rescored-new-judge.eval", expected("inspect")["before"]
    with pytest.raises(EvalpinError, match="scored again"):
        harness(name)
    assert outcomes(harness(name, variant="original")) == before
    rescored = harness(name, variant="rescored")
    assert (outcomes(rescored), rescored.commit) == (before | {"refund-006": ["pass"] * 3}, None)


def test_aborted_log():
    found = harness("inspect/edge/aborted.eval")
    assert (found.aborted, len(found.trials), found.expected_trials) == (True, 14, 3)


@pytest.mark.parametrize(
    ("tool", "right"),
    [
        ("inspect", {"Refund $1": ["pass"], "Refund $2": ["ungraded"], "Refund $3": ["ungraded"]}),
        ("pydantic-evals", {"a": ["pass"], "b": ["ungraded"]}),
        ("deepeval", {"a": ["pass"], "b": ["ungraded"], "c": ["fail"]}),
    ],
)
def test_no_ids_and_a_judge_error(tool, right):
    name = f"{tool}/edge/no-ids-judge-error.json"
    with pytest.raises(EvalpinError, match="only a position"):
        harness(name)
    assert outcomes(harness(name, id_of_input=by_text)) == right


def test_two_prompts():
    name = "promptfoo/edge/no-ids-two-prompts.json"
    with pytest.raises(EvalpinError, match="2 variants"):
        harness(name)
    assert outcomes(harness(name, variant="{{message}}", id_of_input=by_text)) == {
        "ok": ["pass"],
        "no-assertions": ["ungraded"],
        "scorer-throws": ["ungraded"],
        "grader-down": ["ungraded"],
        "threshold": ["pass"],
        "a": ["pass"],
        "b": ["fail"],
    }


def test_pytest_edges():
    with pytest.raises(EvalpinError, match="only a position"):
        harness("pytest/edge/edge.xml")
    assert outcomes(harness("pytest/edge/edge.xml", id_pattern=r"(?P<id>(?<=^test_)\w+$|thé\w+)")) == {
        "setup_error": ["error"],
        "fail_then_teardown_error": ["fail"],
        "explicit_fail": ["fail"],
        "xfail": ["fail"],
        "xpass": ["pass"],
        "théière": ["pass"],
    }


@pytest.mark.parametrize(
    ("name", "trials", "share"),
    [
        ("tau-bench/gpt-4o__airline", 200, 0.42),
        ("cruxeval/codellama-7b__input", 8000, 0.3595),
        ("swebench-pro/claude-4sonnet-10132025", 562, 0.4270),
        ("swebench-pro/claude-45sonnet-10132025", 730, 0.4370),
    ],
)
def test_published_scores(name, trials, share):
    found = read_results(DATA / f"{name}.jsonl").trials
    assert (len(found), round(sum(t.outcome == "pass" for t in found) / trials, 4)) == (trials, share)


def test_nq301():
    paths = sorted((DATA / "nq301" / "results").glob("*.jsonl"))
    assert paths
    for path in paths:
        rows = map(json.loads, path.read_text(encoding="utf-8").splitlines())
        words = {True: "pass", False: "fail", None: "ungraded"}
        assert outcomes(read_results(path)) == {row["case"]: [words[row["passed"]]] for row in rows}
