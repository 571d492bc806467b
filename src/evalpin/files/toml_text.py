"""TOML checked against a shape."""

import re
import tomllib
from typing import Any, TypeVar

from evalpin.errors import EvalpinError
from evalpin.files.shapes import Trail, check
from evalpin.files.text import syntax_hint

T = TypeVar("T")


def parse_toml(text: str, path: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        found = re.fullmatch(r"(.*) \(at line (\d+), column \d+\)", str(error))
        cause, line = (found[1], found[2]) if found else (str(error), text.count("\n") + 1)
        raise EvalpinError(
            f"{path}:{line}: not valid TOML: {cause}",
            hint=syntax_hint(text, "correct that line; text needs quotes, and a key may appear once"),
        ) from None


def read_toml(shape: type[T], text: str, path: str) -> T:
    return check(shape, parse_toml(text, path), lambda trail: f"{path}:{line_of(text, trail)}")


def line_of(text: str, trail: Trail) -> int:
    """The line that sets the key at `trail`, or opens the nearest table above it."""
    start = 0
    for step in trail:
        key = re.escape(str(step))
        if found := re.compile(rf"""(?m)(?:^[ \t]*|[\[.{{,] *)["']?{key}["']? *[=.\]]""").search(text, start):
            start = found.start()
    return text.count("\n", 0, start) + 1
