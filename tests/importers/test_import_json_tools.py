import copy
from datetime import UTC, datetime

import pytest
from result_files import (
    assertion,
    deepeval_case,
    inspect_log,
    lines,
    outcomes,
    promptfoo_row,
    promptfoo_run,
    pydantic_case,
    read,
    refusal,
    sample,
)

from evalpin.errors import EvalpinError

YES, NO = assertion(True), assertion(False)
OUTAGE = assertion(False, "timed out", metadata={"graderError": True})


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        (promptfoo_row("a", YES), "pass"),
        (promptfoo_row("a", YES, NO), "fail"),
        (promptfoo_row("a"), "ungraded"),
        (promptfoo_row("a", YES, OUTAGE), "ungraded"),
        (promptfoo_row("a", NO, OUTAGE), "ungraded"),
        (promptfoo_row("a", NO, OUTAGE, test={"threshold": 0.5}), "ungraded"),
        (promptfoo_row("a", assertion(False, componentResults=[OUTAGE]), OUTAGE), "ungraded"),
        (promptfoo_row("a", assertion(False, "Custom function threw error: x")), "ungraded"),
        (promptfoo_row("a", assertion(False, "Python code execution failed: x")), "ungraded"),
        (promptfoo_row("a", YES, NO, test={"threshold": 0.5}, success=True), "pass"),
        (promptfoo_row("a", NO, failureReason=2, gradingResult=None, response=None), "error"),
    ],
)
def test_promptfoo_outcomes(tmp_path, row, expected):
    for content in (promptfoo_run(row), lines(row)):
        assert outcomes(read(tmp_path, content)) == {"a": [expected]}


def test_promptfoo_repeats(tmp_path):
    cached = {"output": "hi", "cached": True}
    rows = (
        promptfoo_row("a", NO, NO, repeatIndex=1, response=cached),
        promptfoo_row("a", YES, repeatIndex=0, latencyMs=250),
    )
    found = read(tmp_path, promptfoo_run(*rows, runtimeOptions={"repeat": 3}))
    assert [(t.outcome, t.cached, t.latency, len(t.graders)) for t in found.trials] == [
        ("pass", False, 0.25, 1),
        ("fail", True, None, 2),
    ]
    assert (found.expected_trials, found.created) == (3, datetime(2026, 5, 1, 8, tzinfo=UTC))
    unnumbered = lines(promptfoo_row("a", NO, testIdx=1), promptfoo_row("a", YES, testIdx=0))
    assert outcomes(read(tmp_path, unnumbered)) == {"a": ["pass", "fail"]}


@pytest.mark.parametrize(
    ("other", "name"), [({"prompt": {"label": "long"}}, "long"), ({"provider": {"id": "big"}}, "big")]
)
def test_promptfoo_variants_are_not_trials(tmp_path, other, name):
    run = promptfoo_run(promptfoo_row("a", YES), promptfoo_row("a", NO, promptIdx=1, **other))
    message = refusal(tmp_path, run)
    assert "--variant" in message and "0: echo / short" in message and name in message
    assert outcomes(read(tmp_path, run, variant=name)) == {"a": ["fail"]}
    assert outcomes(read(tmp_path, run, variant="0")) == {"a": ["pass"]}
    assert "fits none" in refusal(tmp_path, run, variant="nope")


def test_promptfoo_descriptions_are_optional_and_not_unique(tmp_path):
    def by_text(given):
        return given.upper() if isinstance(given, str) else None

    for description in ("shared", None):
        run = promptfoo_run(
            promptfoo_row(description, YES, text="x"), promptfoo_row(description, NO, text="y")
        )
        assert "own id" in refusal(tmp_path, run, known_ids=["shared"])
        assert outcomes(read(tmp_path, run, id_of_input=by_text)) == {"X": ["pass"], "Y": ["fail"]}
    tagged = promptfoo_run(promptfoo_row("Some words", YES, test={"metadata": {"id": 7}}))
    assert outcomes(read(tmp_path, tagged, known_ids=["7"])) == {"7": ["pass"]}


def test_pydantic_outcomes(tmp_path):
    report = {
        "name": "task",
        "cases": [
            pydantic_case("a [2/2]", {"ok": False}, source_case_name="a"),
            pydantic_case("b", {"ok": True}, evaluator_failures=[{"name": "Judge", "error_message": "down"}]),
            pydantic_case("c"),
            pydantic_case("d", {"tone_pass": True}, {"tone": 0.8}),
            pydantic_case("e", {"ok": True}, labels={"review": {"value": "FAIL"}}),
        ],
        "failures": [{"name": "a [1/2]", "source_case_name": "a", "error_message": "boom"}],
    }
    found = read(tmp_path, report)
    assert outcomes(found) == {
        "a": ["error", "fail"],
        "b": ["ungraded"],
        "c": ["ungraded"],
        "d": ["pass"],
        "e": ["fail"],
    }
    assert (found.expected_trials, found.trials[2].error) == (2, "Judge: down")
    assert outcomes(read(tmp_path, report, threshold={"tone": 0.9}))["d"] == ["fail"]


def test_pydantic_low_score_and_unnamed_case(tmp_path):
    report = {"name": "task", "cases": [pydantic_case("Case 1", {"ok": True}, {"tone": 0.1})]}
    assert "--threshold" in refusal(tmp_path, report)
    assert "only a position" in refusal(tmp_path, report, threshold=0.5)
    found = read(tmp_path, report, threshold=0.5, id_of_input={"ask Case 1": "a"}.get)
    assert outcomes(found) == {"a": ["fail"]}


def test_deepeval_outcomes(tmp_path):
    run = {
        "testCases": [
            deepeval_case("a", False, order=1, flaky=True),
            deepeval_case("a", True, order=0),
            deepeval_case("b", False, metricsData=[{"name": "tone", "success": False, "error": "down"}]),
        ],
        "conversationalTestCases": [deepeval_case("c")],
    }
    for content in (run, {"testRunData": run}):
        assert outcomes(read(tmp_path, content)) == {
            "a": ["pass", "fail"],
            "b": ["ungraded"],
            "c": ["ungraded"],
        }
    named = read(tmp_path, run, name="test_run_20260501_100000.json")
    assert named.created == datetime(2026, 5, 1, 10).astimezone()


@pytest.mark.parametrize(
    "names", [("test_case_0", "test_case_1"), ("test_x[golden0]", "test_x[golden1]"), ("t", "t")]
)
def test_deepeval_names_that_are_no_ids(tmp_path, names):
    run = {"testCases": [deepeval_case(names[0], True, input="x"), deepeval_case(names[1], False, input="y")]}
    assert "own id" in refusal(tmp_path, run)
    assert outcomes(read(tmp_path, run, id_of_input=str.upper)) == {"X": ["pass"], "Y": ["fail"]}


def trails(value, trail=()):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield (*trail, key)
        yield from trails(value[key], (*trail, key))


@pytest.mark.parametrize(
    "document",
    [
        inspect_log(sample("a")),
        promptfoo_run(promptfoo_row("a", YES, repeatIndex=0)),
        {"name": "task", "cases": [pydantic_case("a", {"ok": True})]},
        {"testCases": [deepeval_case("a", True)]},
        [{"case": "a", "trial": 0, "passed": True, "score": 1, "error": None, "model": "m"}],
    ],
    ids=["inspect", "promptfoo", "pydantic", "deepeval", "plain"],
)
def test_any_field_of_the_wrong_type_is_read_or_refused(tmp_path, document):
    for *trail, last in trails(document):
        for wrong in (None, "x", -1, 10**400, [[]], {"x": 1}):
            holder = changed = copy.deepcopy(document)
            for key in trail:
                holder = holder[key]
            holder[last] = wrong
            try:
                found = read(tmp_path, changed)
            except EvalpinError as error:
                assert error.hint
            else:
                assert all(type(t.case) is str and t.case and t.trial >= 0 for t in found.trials)
