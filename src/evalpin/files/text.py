"""Bytes to text, single values as people type them, and the limits that all formats share."""

from functools import lru_cache

from evalpin.errors import EvalpinError

MAX_BYTES = 64 << 20
MAX_DEPTH = 100

_TRUTH = dict.fromkeys(("true", "yes", "y", "1", "1.0", "pass", "passed"), True) | dict.fromkeys(
    ("false", "no", "n", "0", "0.0", "fail", "failed"), False
)


class TypedFloat(float):
    """A number that remembers its spelling, so that the id `1.10` is not `1.1`."""

    spelling: str


def decode(data: bytes, path: str) -> str:
    """UTF-8 text without a BOM, with every line ending in LF."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise EvalpinError(f"{path}:{line}: the file is not UTF-8", hint="save it as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def check_size(size: int, path: str, limit: int = MAX_BYTES) -> None:
    if size > limit:
        raise EvalpinError(
            f"{path}: the file has {size >> 20} MiB; the limit is {limit >> 20} MiB",
            hint="split it into smaller files",
        )


def as_text(value: object) -> str | None:
    """A scalar as it was typed; None for anything else, or where the spelling is lost."""
    if isinstance(value, str):
        return value
    if isinstance(value, int):
        return str(value).lower()
    return value.spelling if isinstance(value, TypedFloat) else None


def as_truth(value: object) -> bool | None:
    """pass/fail, true/false, yes/no or 1/0 in any letter case; None for anything else."""
    return _TRUTH.get(str(value).strip().lower())


@lru_cache(4096)
def fold(name: str) -> str:
    """A field name without its letter case and spacing: `Trace ID` is `trace_id`."""
    return "_".join(name.lower().replace("-", " ").split())


def conflicted(text: str) -> bool:
    return text.startswith("<<<<<<< ") or "\n<<<<<<< " in text


def syntax_hint(text: str, otherwise: str) -> str:
    return "the file holds merge conflict markers; resolve them" if conflicted(text) else otherwise
