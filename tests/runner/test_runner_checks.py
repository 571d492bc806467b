"""The built-in checks, and the forms of an answer."""

import pytest

from evalpin.errors import EvalpinError
from evalpin.runner.answers import ANSWER_KEYS, from_printed, read_answer, transcript
from evalpin.runner.checks import named_checks, run_check
from evalpin.runner.faults import Crashed
from evalpin.suite.check_shapes import Check

AMOUNT = {"type": "object", "required": ["amount"], "properties": {"amount": {"type": "number"}}}


def calls(*names, **arguments):
    return {"output": "", "tool_calls": [{"name": name, "arguments": arguments} for name in names]}


# A check, an answer that passes it, and one that does not.
CHECKS = [
    ("equals", "Yes", " Yes\n", "yes"),
    ("equals", {"a": [1, True]}, '{"a": [1.0, true]}', {"a": [1, 1]}),
    ("one_of", ["a", "b"], "b", "ab"),
    ("contains", ["ab", "cd"], "cd ab", "ab CD"),
    ("icontains", "straße", "STRASSE 1", "street"),
    ("not_contains", ["x", "y"], "abc", "aby"),
    ("regex", r"\$\d+", "it is $5", "it is 5"),
    ("not_regex", r"\d{4}", "123", "pin 1234"),
    ("json_schema", AMOUNT, {"amount": 3}, '{"amount": "3"}'),
    ("json_schema", AMOUNT, '{"amount": 3}', '{"amount": NaN}'),
    ("json_schema", {}, "[]", "not json"),
    ("calls_tool", "refund", calls("find", "refund"), calls("find")),
    ("calls_tool", {"name": "refund", "args": {"n": 1}}, calls("refund", n=1, m=2), calls("refund", n=True)),
    ("calls_tool", {"name": "refund", "times": 1}, calls("refund"), calls("refund", "refund")),
    ("never_calls", ["refund", "cancel"], calls("find"), calls("cancel")),
    ("never_calls", {"name": "refund", "args": {"n": 9}}, calls("refund", n=1), calls("refund", n=9)),
    ("max_tool_calls", 1, calls("a"), calls("a", "a")),
    ("tool_args", {"name": "refund", "schema": AMOUNT}, calls("refund", amount=1), calls("refund", sum=1)),
    (
        "tool_order",
        ["find", "refund"],
        calls("find", "log", "refund", "find"),
        calls("refund", "find", "refund"),
    ),
]


@pytest.mark.parametrize(("kind", "argument", "good", "bad"), CHECKS)
def test_a_check_passes_one_answer_and_says_why_not_the_other(kind, argument, good, bad):
    assert run_check(kind, argument, read_answer(good)) is None
    assert run_check(kind, argument, read_answer(bad))


def test_every_check_is_covered_and_repeats_get_their_own_name():
    assert {row[0] for row in CHECKS} == set(Check.__annotations__)
    assert list(named_checks([{"regex": "a"}, {"regex": "b"}])) == ["check:regex", "check:regex#2"]


def test_a_schema_cannot_refer_to_what_is_unpinned():
    with pytest.raises(EvalpinError, match="outside it"):
        run_check("json_schema", {"$ref": "other.json"}, {"output": "{}"})


@pytest.mark.parametrize(
    "message",
    [
        {"role": "assistant", "tool_calls": [{"function": {"name": "find", "arguments": '{"id": 1}'}}]},
        {"role": "assistant", "content": [{"type": "tool_use", "name": "find", "input": {"id": 1}}]},
        {"type": "function_call", "name": "find", "arguments": '{"id": 1}'},
    ],
)
def test_tool_calls_are_read_from_each_sdks_messages(message):
    answer = read_answer({"output": "done", "messages": [message]})
    assert answer["tool_calls"] == [{"name": "find", "arguments": {"id": 1}}]
    assert transcript(["hi"], answer).count("find") == 1


@pytest.mark.parametrize(
    ("printed", "value"),
    [
        (b"\xef\xbb\xbfyes\r\n", "yes"),
        (b'"yes"\n', "yes"),
        (b"1.50\n", "1.50"),
        (b'He said\n"no"\n', 'He said\n"no"'),
        (b'log\n{"output": "a"}\n\n', {"output": "a"}),
        (b'{"tool_calls": ["a"]}', {"tool_calls": ["a"]}),
        (b'{"output": 1e999}', '{"output": 1e999}'),
        (b"[" * 100_000, "[" * 100_000),
    ],
    ids=range(8),
)
def test_what_a_command_prints(printed, value):
    assert from_printed(printed, *ANSWER_KEYS) == value


@pytest.mark.parametrize(
    "reply", [None, {"output": "", "messages": "a"}, {"tool_calls": [{}]}, {"messages": []}]
)
def test_a_malformed_answer_is_a_crash(reply):
    with pytest.raises(Crashed):
        read_answer(reply)
