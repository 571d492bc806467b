"""How much a result file may hold, and JSON read within that."""

from typing import Any

from jiter import from_json

from evalpin.errors import EvalpinError
from evalpin.files.text import syntax_hint

MAX_FILE = 256 << 20
MAX_ARCHIVE = 2 << 30
MAX_UNPACKED = 16 << 30
MAX_RATIO = 1000
MAX_MEMBERS = 500_000
MAX_VALUES = 20_000_000
MAX_ELEMENT = 32 << 20
MAX_ROWS = 2_000_000
MAX_TRIAL = 100_000


def check_count(count: int, limit: int, what: str, where: str) -> None:
    if count > limit:
        raise EvalpinError(
            f"{where}: too many {what}; the limit is {limit:,}", hint="split the run into smaller ones"
        )


def check_values(data: bytes, where: str) -> None:
    """A parsed value takes far more memory than its text, so the file's size alone bounds little."""
    if len(data) > MAX_VALUES:
        check_count(sum(map(data.count, (b",", b"{", b"["))), MAX_VALUES, "values", where)


def load_json(data: bytes, where: str) -> Any:
    """JSON as these tools write it, which includes a bare `NaN`."""
    check_values(data, where)
    try:
        return from_json(data, allow_inf_nan=True, catch_duplicate_keys=True)
    except ValueError as error:
        hint = "write the file again; it may be cut short, or nested more than 200 deep"
        raise EvalpinError(
            f"{where}: not valid JSON: {error}", hint=syntax_hint(data[: 1 << 20].decode("latin-1"), hint)
        ) from None
