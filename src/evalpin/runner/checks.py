"""The built-in checks. Each gives the reason why an answer fails, or None."""

import json
import re
from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from evalpin.errors import EvalpinError
from evalpin.files.json_text import canonical
from evalpin.runner.answers import text_of, tool_calls
from evalpin.runs.ledger import Answer
from evalpin.runs.record import CHECK

Failure = str | None


def named_checks(checks: list[dict[str, Any]]) -> dict[str, tuple[str, Any]]:
    """Each check's kind and argument, by its name in a record: `check:contains`, then `check:contains#2`."""
    seen: dict[str, int] = {}
    named = {}
    for check in checks:
        [(kind, argument)] = check.items()
        seen[kind] = seen.get(kind, 0) + 1
        named[CHECK + kind + (f"#{seen[kind]}" if seen[kind] > 1 else "")] = (kind, argument)
    return named


def check_kind(grader: str) -> str | None:
    """`contains` for `check:contains#2`; None for what is no built-in check."""
    return grader[len(CHECK) :].partition("#")[0] if grader.startswith(CHECK) else None


def run_check(kind: str, argument: Any, answer: Answer) -> Failure:
    if kind in _ON_TOOLS:
        return _ON_TOOLS[kind](argument, tool_calls(answer))
    return _ON_TEXT[kind](argument, text_of(answer["output"]))


def run_packed(arguments: tuple[str, Any, Answer]) -> Failure:
    """For a worker process, which passes one value."""
    return run_check(*arguments)


def _quote(value: Any) -> str:
    text = canonical(value)
    return text if len(text) <= 80 else text[:79] + "…"


def _each(argument: Any) -> list[Any]:
    return argument if isinstance(argument, list) else [argument]


def _same(a: Any, b: Any) -> bool:
    """Equality as JSON has it, where `true` is not `1`."""
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_same(a[key], b[key]) for key in a)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(_same, a, b))
    return bool(a == b) and isinstance(a, bool) == isinstance(b, bool)


def _equals(wanted: Any, text: str) -> Failure:
    try:
        same = text.strip() == wanted.strip() if isinstance(wanted, str) else _same(json.loads(text), wanted)
    except (ValueError, RecursionError):
        same = False
    return None if same else f"expected {_quote(wanted)}, got {_quote(text)}"


def _one_of(wanted: list[str], text: str) -> Failure:
    return None if text.strip() in map(str.strip, wanted) else f"{_quote(text)} is none of {_quote(wanted)}"


def _contains(wanted: Any, text: str, fold: Callable[[str], str] = str) -> Failure:
    return next((f"lacks {_quote(part)}" for part in _each(wanted) if fold(part) not in fold(text)), None)


def _json_schema(schema: dict[str, Any], text: str) -> Failure:
    try:
        return _violation(schema, json.loads(text, parse_constant=int))
    except (ValueError, RecursionError):
        return "the output is not JSON"


@lru_cache(256)
def validator(schema_json: str) -> Any:
    from jsonschema import Draft202012Validator, SchemaError, validators
    from referencing import Registry

    schema = json.loads(schema_json)
    kind = validators.validator_for(schema, Draft202012Validator)
    try:
        kind.check_schema(schema)
    except SchemaError as error:
        raise EvalpinError(f"not a valid JSON Schema: {error.message}", hint="correct the schema") from None
    # The default registry would fetch a `$ref` over the network, and so grade by something unpinned.
    return kind(schema, registry=Registry())


def _violation(schema: dict[str, Any], value: Any) -> Failure:
    from referencing.exceptions import Unresolvable

    try:
        error = next(validator(canonical(schema)).iter_errors(value), None)
    except Unresolvable as missing:
        raise EvalpinError(
            f"a schema refers to `{missing.ref}`, which is outside it", hint="inline it under $defs"
        ) from None
    return error and f"{error.json_path}: {error.message[:200]}"


def _matching(wanted: Any, calls: list[dict[str, Any]]) -> int:
    name, arguments = (wanted, {}) if isinstance(wanted, str) else (wanted["name"], wanted.get("args", {}))
    return sum(
        call["name"] == name
        and all(
            isinstance(call["arguments"], dict) and _same(call["arguments"].get(key, ...), arguments[key])
            for key in arguments
        )
        for call in calls
    )


def _describe(wanted: Any) -> str:
    if isinstance(wanted, str):
        return wanted
    return str(wanted["name"]) + (f" with {_quote(wanted['args'])}" if wanted.get("args") else "")


def _calls_tool(wanted: Any, calls: list[dict[str, Any]]) -> Failure:
    count, times = _matching(wanted, calls), None if isinstance(wanted, str) else wanted.get("times")
    if times is not None:
        return None if count == times else f"called {_describe(wanted)} {count} times, not {times}"
    called = ", ".join(Counter(call["name"] for call in calls)) or "no tool"
    return None if count else f"did not call {_describe(wanted)}; called {called}"


def _tool_args(wanted: dict[str, Any], calls: list[dict[str, Any]]) -> Failure:
    faults = (
        _violation(wanted["schema"], call["arguments"]) for call in calls if call["name"] == wanted["name"]
    )
    return next((f"{wanted['name']}: {fault}" for fault in faults if fault), None)


def _tool_order(order: list[str], calls: list[dict[str, Any]]) -> Failure:
    """A listed tool may be called only once all those listed before it have been."""
    reached = 0
    for call in calls:
        if order[reached : reached + 1] == [call["name"]]:
            reached += 1
        elif call["name"] in order and call["name"] not in order[:reached]:
            return f"called {call['name']} before {order[reached]}"
    return None


_ON_TEXT: dict[str, Callable[[Any, str], Failure]] = {
    "equals": _equals,
    "one_of": _one_of,
    "contains": _contains,
    "icontains": lambda wanted, text: _contains(wanted, text, str.casefold),
    "not_contains": lambda banned, text: next(
        (f"contains {_quote(part)}" for part in _each(banned) if part in text), None
    ),
    "regex": lambda pattern, text: None if re.search(pattern, text) else f"does not match /{pattern}/",
    "not_regex": lambda pattern, text: f"matches /{pattern}/" if re.search(pattern, text) else None,
    "json_schema": _json_schema,
}
_ON_TOOLS: dict[str, Callable[[Any, list[dict[str, Any]]], Failure]] = {
    "calls_tool": _calls_tool,
    "never_calls": lambda banned, calls: next(
        (f"called {_describe(tool)}" for tool in _each(banned) if _matching(tool, calls)), None
    ),
    "max_tool_calls": lambda most, calls: (
        f"made {len(calls)} tool calls, over {most}" if len(calls) > most else None
    ),
    "tool_args": _tool_args,
    "tool_order": _tool_order,
}
