"""Reviewed traces, as a JSON or JSON Lines file has them."""

from pathlib import Path
from typing import Any, NamedTuple

from evalpin.errors import EvalpinError
from evalpin.files.json_text import is_json_lines, parse_json, parse_lines
from evalpin.files.shapes import suggest
from evalpin.files.text import as_text, check_size, decode, fold

# Each field, then what tracing tools call it.
_SPELLINGS = {
    "trace_id": ("traceid",),
    "input": ("inputs",),
    "output": ("outputs",),
    "expectation": ("expected", "expected_output", "expectedoutput"),
}


class Trace(NamedTuple):
    id: str
    # Under folded names. `input` or `turns` is there.
    fields: dict[str, Any]
    place: str


def read_traces(path: Path, wanted: list[str], mapping: dict[str, Any]) -> list[Trace]:
    """All of the file's traces, or those `wanted`. `mapping` has the project's own names for fields."""
    shown = path.as_posix()
    check_size(path.stat().st_size, shown)
    text = decode(path.read_bytes(), shown)
    if is_json_lines(text) or not text.strip():
        rows = [(f"{shown}:{line}", row) for line, row in parse_lines(text, shown)]
    else:
        value = parse_json(text, shown)
        if isinstance(value, dict) and not {"id", "trace_id", "traceid"} & set(map(fold, value)):
            value = next(
                (value[key] for key in ("traces", "data") if isinstance(value.get(key), list)), value
            )
        several = isinstance(value, list)
        rows = (
            [(f"{shown}, trace {n}", row) for n, row in enumerate(value, 1)] if several else [(shown, value)]
        )
    named = [(_named(row, place, mapping), place) for place, row in rows]
    known = {fields["trace_id"] for fields, _ in named}
    if missing := next((name for name in wanted if name not in known), None):
        raise EvalpinError(f"{shown} has no trace `{missing}`", hint=suggest(missing, known))
    if not named:
        raise EvalpinError(f"{shown} holds no trace", hint="write one JSON object a trace")
    return [
        Trace(fields["trace_id"], _with_input(fields, place), place)
        for fields, place in named
        if not wanted or fields["trace_id"] in wanted
    ]


def _named(row: Any, place: str, mapping: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(row, dict):
        raise EvalpinError(
            f"{place}: a trace must be an object", hint='write {"trace_id": ..., "input": ...}'
        )
    fields = {fold(name): value for name, value in row.items() if value is not None}
    if len(fields) < sum(value is not None for value in row.values()):
        raise EvalpinError(f"{place}: two fields differ only in letter case", hint="remove one of them")
    for field, others in _SPELLINGS.items():
        for name in (*others, fold(mapping.get(field, field))):
            if name in fields:
                fields.setdefault(field, fields[name])
    # Beside a trace_id, `id` names the case.
    given = fields["trace_id"] if "trace_id" in fields else fields.pop("id", None)
    if isinstance(given, bool) or not (trace_id := (as_text(given) or "").strip()):
        raise EvalpinError(f"{place}: the trace has no id", hint="give it a `trace_id`, as text")
    return fields | {"trace_id": trace_id}


def _with_input(fields: dict[str, Any], place: str) -> dict[str, Any]:
    """A trace that is only a transcript: the user's messages are the input, and the last reply is the output."""
    if "input" in fields or "turns" in fields:
        return fields
    messages = fields.get("messages")
    spoken = [each for each in messages if isinstance(each, dict)] if isinstance(messages, list) else []
    turns: list[Any] = []
    replies: list[dict[str, Any]] = []
    for message in spoken:
        content = message.get("content")
        # Some APIs send a tool's result as a user's message.
        is_result = isinstance(content, list) and any(
            isinstance(part, dict) and part.get("type") == "tool_result" for part in content
        )
        if message.get("role") == "user" and content and not is_result:
            turns.append(content)
            replies.append({"output": None, "messages": []})
        elif replies:
            replies[-1]["messages"].append(message)
            if message.get("role") == "assistant" and content:
                replies[-1]["output"] = content
    if not turns:
        raise EvalpinError(
            f"{place}: the trace has no input", hint="give it `input`, `turns`, or `messages` with a user's"
        )
    given = {"input": turns[0]} if len(turns) == 1 else {"turns": turns, "earlier": replies[:-1]}
    return given | replies[-1] | {name: value for name, value in fields.items() if name != "messages"}
