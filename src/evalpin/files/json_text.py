"""Strict JSON in, and the one spelling of a value that digests are taken over."""

import json
import re
from _json import make_encoder
from collections.abc import Iterator
from io import BytesIO
from typing import Any

from jiter import from_json

from evalpin.errors import EvalpinError
from evalpin.files.text import syntax_hint

# The standard library's float text has been fixed since Python 3.1; faster encoders have changed theirs.
# `json.dumps` would build this encoder anew for every value, which takes almost as long as encoding a case.
_encode = make_encoder(
    markers=None,
    default=json.JSONEncoder().default,
    encoder=json.encoder.encode_basestring,
    indent=None,
    key_separator=":",
    item_separator=",",
    sort_keys=True,
    skipkeys=False,
    allow_nan=False,
)


def canonical(value: object) -> str:
    return "".join(_encode(value, 0))


def parse_json(text: str, path: str, line: int = 1) -> Any:
    """One JSON value that starts on `line`. Repeated keys, NaN and nesting past 200 are refused."""
    return _parse(text.encode(), path, line)


def _parse(data: bytes, path: str, line: int) -> Any:
    try:
        return from_json(data, allow_inf_nan=False, catch_duplicate_keys=True, cache_mode="keys")
    except ValueError as error:
        found = re.fullmatch(r"(.*) at line (\d+) column \d+", str(error), re.DOTALL)
        cause, offset = (found[1], int(found[2]) - 1) if found else (str(error), 0)
        raise EvalpinError(
            f"{path}:{line + offset}: not valid JSON: {cause}",
            hint=syntax_hint(data.decode(), "correct that line; JSON has no comments or trailing commas"),
        ) from None


def parse_lines(text: str, path: str) -> Iterator[tuple[int, Any]]:
    """The values of a JSON Lines text, each with its line."""
    # `splitlines` would also split at U+2028, which JSON strings may hold. Bytes split faster than text,
    # but only text knows a line of non-breaking spaces for blank.
    for number, line in enumerate(BytesIO(text.encode()), 1):
        if not line.decode().isspace():
            yield number, _parse(line.rstrip(b"\n"), path, number)


def is_json_lines(text: str) -> bool:
    """Whether the first line is a whole object and more follows."""
    return bool(re.match(r"\s*\{.*\}[^\S\n]*\n\s*\{", text))
