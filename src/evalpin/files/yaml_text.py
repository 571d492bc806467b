"""YAML read as JSON values, from libyaml's event stream.

PyYAML's own loaders read `012` as 10 and `no` as false, keep the last of two equal keys, and expand
alias bombs. Here a plain scalar is a number only where JSON would say so, and keys are text as typed.
"""

import math
import re
from collections.abc import Collection
from functools import lru_cache
from typing import Any

import yaml
from yaml import (
    AliasEvent,
    DocumentEndEvent,
    MappingEndEvent,
    MappingStartEvent,
    ScalarEvent,
    SequenceEndEvent,
    SequenceStartEvent,
)

from evalpin.errors import EvalpinError
from evalpin.files.text import MAX_BYTES, MAX_DEPTH, TypedFloat, as_text, fold, syntax_hint

_NUMBER = re.compile(r"(?:0|-?[1-9][0-9]{0,999}|-0(?=[.eE]))((?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?)").fullmatch
_WORDS: dict[str, Any] = {"": None, "~": None} | {
    spell(word): value
    for word, value in (("null", None), ("true", True), ("false", False))
    for spell in (str.lower, str.title, str.upper)
}
_CORE_TAG = "tag:yaml.org,2002:"
_NO_KEY: Any = object()
_MERGE: Any = object()
# What one value weighs beside its text, when aliases are expanded.
_NODE_WEIGHT = 16
# Follows a key that may be repeated, with the number of earlier occurrences.
AGAIN = "\0"


def parse_yaml(text: str, path: str, repeatable: Collection[str] = ()) -> list[Any]:
    """The documents of a YAML stream. A `repeatable` key may occur again, and is then marked with `AGAIN`."""
    try:
        return _build(yaml.CBaseLoader(text), path, repeatable)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        context = f" {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
        raise EvalpinError(
            f"{path}:{mark.line + 1 if mark else 1}: not valid YAML: {error.problem}{context}",
            hint=syntax_hint(text, "check the indentation, and quote text that holds `: ` or `#`"),
        ) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise EvalpinError(
            f"{path}:{line}: not valid YAML: {error.reason}", hint="remove that character"
        ) from None


def _plain(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    match = _NUMBER(text) if text[0] in "-0123456789" else None
    if match is None:
        return text
    if not match[1]:
        return int(text)
    number = TypedFloat(text)
    number.spelling = text
    return number if math.isfinite(number) else text


def _build(parser: Any, path: str, repeatable: Collection[str]) -> list[Any]:
    def refuse(what: str, hint: str) -> EvalpinError:
        return EvalpinError(f"{path}:{event.start_mark.line + 1}: {what}", hint=hint)

    documents: list[Any] = []
    # An anchor's value, its weight when expanded, and how deep it nests.
    anchors: dict[str, tuple[Any, int, int]] = {}
    stack: list[tuple[Any, Any, Any, int, int]] = []
    into: Any = documents
    key: Any = _NO_KEY
    expanded = deepest = 0
    value: Any
    for event in iter(parser.get_event, None):
        kind = type(event)
        if kind is ScalarEvent:
            value = event.value
            if event.tag is not None and event.tag != _CORE_TAG + "str":
                if not event.tag.startswith(_CORE_TAG):
                    raise refuse(f"the tag `{event.tag}` has no meaning here", "write the value itself")
                value = _plain(value)
            elif event.implicit[0]:
                if key is not _NO_KEY or type(into) is list:
                    value = _plain(value)
                elif value == "<<":
                    value = _MERGE
            if event.anchor is not None:
                weight = len(event.value) + _NODE_WEIGHT
                anchors[event.anchor] = (event.value if value is _MERGE else value, weight, 0)
        elif kind is MappingStartEvent or kind is SequenceStartEvent:
            if event.tag is not None and not event.tag.startswith(_CORE_TAG):
                raise refuse(f"the tag `{event.tag}` has no meaning here", "write the value itself")
            stack.append((into, key, event, expanded, deepest))
            into, key, deepest = {} if kind is MappingStartEvent else [], _NO_KEY, len(stack)
            if deepest > MAX_DEPTH:
                raise refuse(f"values nest more than {MAX_DEPTH} deep", "flatten them")
            continue
        elif kind is MappingEndEvent or kind is SequenceEndEvent:
            value = into
            into, key, start, expanded_before, outer = stack.pop()
            if kind is MappingEndEvent and _MERGE in value:
                merged = value.pop(_MERGE)
                for other in merged if isinstance(merged, list) else [merged]:
                    if not isinstance(other, dict):
                        raise refuse("`<<` merges mappings only", "point it at a mapping's anchor")
                    value = other | value
            if start.anchor is not None:
                own = event.end_mark.index - start.start_mark.index + _NODE_WEIGHT
                anchors[start.anchor] = (value, own + expanded - expanded_before, deepest - len(stack))
            if outer > deepest:
                deepest = outer
        elif kind is AliasEvent:
            if event.anchor not in anchors:
                raise refuse(f"`*{event.anchor}` has no anchor before it", f"define `&{event.anchor}` above")
            value, weight, depth = anchors[event.anchor]
            expanded += weight
            deepest = max(deepest, len(stack) + depth)
            if expanded > MAX_BYTES or deepest > MAX_DEPTH:
                raise refuse(
                    f"aliases expand past {MAX_BYTES >> 20} MiB or {MAX_DEPTH} levels",
                    "use fewer nested aliases, or split the file",
                )
        else:
            if kind is DocumentEndEvent:
                anchors.clear()
            continue

        if type(into) is list:
            into.append(value)
        elif key is not _NO_KEY:
            into[key] = value
            key = _NO_KEY
        else:
            key = value if type(value) is str or value is _MERGE else as_text(value)
            if key is None:
                raise refuse("a key must be text", "quote text that starts with `{` or `[`")
            if key in into:
                name = "<<" if key is _MERGE else key
                if fold(name) not in repeatable:
                    raise refuse(f"the key `{name}` appears twice", "remove or rename one of them")
                key += f"{AGAIN}{sum(str(other).partition(AGAIN)[0] == name for other in into)}"
    return documents


@lru_cache(maxsize=1)
def _nodes(text: str) -> Any:
    return yaml.SequenceNode("", list(yaml.compose_all(text, Loader=yaml.CBaseLoader)))


def line_of(text: str, trail: tuple[str | int, ...]) -> int:
    """The line of the value at `trail` (a document's number, then keys and positions), or of the nearest
    value above it. JSON is read as YAML here."""
    line = 1
    try:
        node = _nodes(text)
    except yaml.YAMLError:
        return line
    for step in trail:
        if isinstance(node, yaml.MappingNode):
            name, _, earlier = str(step).partition(AGAIN)
            found = [pair for pair in node.value if pair[0].value == name][
                int(earlier) if earlier.isdecimal() else 0 :
            ]
        else:
            inside = isinstance(node, yaml.SequenceNode) and isinstance(step, int)
            found = [(item, item) for item in node.value[step : int(step) + 1]] if inside else []
        if not found:
            break
        line, node = found[0][0].start_mark.line + 1, found[0][1]
    return line
