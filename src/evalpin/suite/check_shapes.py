"""The built-in checks as a case writes them."""

import re
from typing import Any, Required, TypedDict

from evalpin.files.shapes import Count, Words
from evalpin.files.text import as_text, fold
from evalpin.suite.fields import FieldError

# These judge the form of an answer, not its content, so they do not wobble between trials.
STRUCTURE_CHECKS = ("json_schema", "tool_args", "tool_order")
_TEXT_CHECKS = ("equals", "one_of", "contains", "icontains", "not_contains", "regex", "not_regex")


class ToolCall(TypedDict, total=False):
    name: Required[str]
    args: dict[str, Any]
    times: Count


class ToolArguments(TypedDict):
    name: str
    schema: dict[str, Any]


class Check(TypedDict, total=False):
    equals: Any
    one_of: Words
    contains: str | Words
    icontains: str | Words
    not_contains: str | Words
    regex: str
    not_regex: str
    calls_tool: str | ToolCall
    never_calls: str | Words | ToolCall
    max_tool_calls: Count
    json_schema: dict[str, Any]
    tool_args: ToolArguments
    tool_order: Words


def tidy_checks(written: Any) -> list[Any]:
    """One check an entry, with text as it was typed: `contains: 1.50` looks for `1.50`."""
    checks = []
    for entry in written if isinstance(written, list) else [written]:
        if not isinstance(entry, dict) or not entry:
            raise FieldError("checks", f"`{entry}` is not a check", "write it as `- contains: text`")
        for name in sorted(entry):
            kind, argument = fold(name), entry[name]
            if kind in _TEXT_CHECKS:
                if isinstance(argument, list) and kind != "equals":
                    argument = [as_text(item) for item in argument]
                elif not isinstance(argument, (str, list, dict)):
                    argument = as_text(argument)
                if argument is None or (kind != "equals" and argument == ""):
                    raise FieldError("checks", f"`{kind}` needs text", "put the value in quotes")
                if kind.endswith("regex") and isinstance(argument, str):
                    _compile(argument)
            elif (
                kind in ("calls_tool", "never_calls")
                and isinstance(argument, dict)
                and "args" not in argument
            ):
                argument = {"args" if key == "arguments" else key: value for key, value in argument.items()}
            checks.append({kind: argument})
    return checks


def _compile(pattern: str) -> None:
    try:
        re.compile(pattern)
    except re.error as error:
        raise FieldError(
            "checks", f"`{pattern}` is not a regular expression: {error}", "correct it"
        ) from None
