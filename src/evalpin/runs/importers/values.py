"""Single values out of another tool's file."""

import math
from collections.abc import Iterable
from datetime import datetime


def number(value: object) -> float | None:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return float(value) if math.isfinite(value) else None


def total(values: Iterable[object]) -> float | None:
    """None unless every part is known."""
    parts = [number(value) for value in values]
    return math.fsum(part or 0 for part in parts) if parts and None not in parts else None


def whole(value: object) -> int:
    if type(value) is not int:
        raise ValueError(f"{value!r:.40} stands where a whole number belongs")
    return value


def flag(value: object) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"{value!r:.40} stands where true or false belongs")
    return value


def words(value: object) -> str | None:
    return None if value is None or value == "" else str(value)


def moment(value: object) -> datetime | None:
    """An ISO time. The tools that write one without a zone mean local time."""
    try:
        found = datetime.fromisoformat(str(value))
        return found if found.tzinfo else found.astimezone()
    except (ValueError, OverflowError, OSError):
        return None


def quoted(value: object) -> str:
    """A short, single-line spelling for messages."""
    if not (text := str(value)[:101]).isprintable():
        text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    return f"`{text[:100]}...`" if len(text) > 100 else f"`{text}`"
