"""One arm's judged traffic: a row a conversation, as JSON Lines or CSV."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from evalpin.errors import EvalpinError
from evalpin.files.rows import parse_rows
from evalpin.files.shapes import suggest
from evalpin.files.text import as_text, as_truth, check_size, decode, fold
from evalpin.pins.digests import digest
from evalpin.runs.record import Header

_VERDICT, _USER = ("passed", "verdict"), ("user", "user_id")
_PINS = {"judges_pin": "judges", "rubrics_pin": "rubrics", "agent_pin": "agent"}
_SHORTEST_PIN = 8


class Row(NamedTuple):
    line: int
    id: str | None
    user: str | None
    # None where the judges gave no verdict.
    passed: bool | None
    metric: float | None


class Arm(NamedTuple):
    path: str
    digest: str
    rows: list[Row]


def _cell(row: Mapping[str, Any], *names: str) -> Any:
    values = (value.strip() if isinstance(value := row.get(name), str) else value for name in names)
    return next((value for value in values if value is not None and value != ""), None)


def _name(row: Mapping[str, Any], *names: str) -> str | None:
    value = _cell(row, *names)
    return None if value is None else as_text(value) or str(value)


def _check_pins(row: Mapping[str, Any], run: Header, where: str) -> None:
    pins: Mapping[str, Any] = run["pins"]
    needed = {"judges": True, "rubrics": any(judge["rubrics"] for judge in run["judges"].values())}
    for column, part in _PINS.items():
        given = _name(row, column)
        if given is None:
            if needed.get(part):
                raise EvalpinError(
                    f"{where}: the row has no `{column}`, so nothing shows that both arms were judged alike",
                    hint=f"log `pins.{part}` of `evalpin lock --json` with each verdict",
                )
        elif len(given) < _SHORTEST_PIN or not pins[part].startswith(given.lower()):
            raise EvalpinError(
                f"{where}: `{column}` is `{given[:64]}`, but run `{run['name']}` has {pins[part][:12]}",
                hint="give the control's file first, and name the runs of the agents that served the traffic"
                if part == "agent"
                else f"judge both arms with the {part} of that run, and log at least {_SHORTEST_PIN} digits of the pin",
            )


def _verdict(row: Mapping[str, Any], where: str) -> bool | None:
    value = _cell(row, *_VERDICT)
    if value is not None and (passed := as_truth(value)) is not None:
        return passed
    if value is not None:
        raise EvalpinError(
            f"{where}: `{str(value)[:40]}` is not a verdict", hint="write true or false, or leave it empty"
        )
    return None


def _number(value: Any, column: str, where: str) -> float | None:
    if value is None:
        return None
    text = str(value)
    if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text):
        if math.isfinite(number := float(text)) and abs(number) < 1e100:
            return number
    elif (truth := as_truth(value)) is not None:
        return float(truth)
    raise EvalpinError(
        f"{where}: `{column}` is `{text[:40]}`, not a number",
        hint="write it like 1234.5, with a decimal point and no unit or thousands separator",
    )


def read_arm(path: str, run: Header, metric: str | None) -> Arm:
    """The traffic of the agent of `run`, which that run's judges must have graded."""
    check_size(Path(path).stat().st_size, path)
    text = decode(Path(path).read_bytes(), path)
    column = fold(metric or "")
    rows: list[Row] = []
    columns: set[str] = set()
    lines: dict[str, int] = {}
    for line, cells in parse_rows(text, path, {"id", column, *_VERDICT, *_USER, *_PINS} - {""}):
        where = f"{path}:{line}"
        _check_pins(cells, run, where)
        columns.update(cells)
        number = _number(_cell(cells, column), column, where) if metric else None
        row = Row(line, _name(cells, "id", "trace_id"), _name(cells, *_USER), _verdict(cells, where), number)
        if row.id is not None and lines.setdefault(row.id, line) != line:
            raise EvalpinError(
                f"{where}: the id `{row.id}` is also on line {lines[row.id]}",
                hint="keep one row a conversation, which passes if every judge passed it",
            )
        rows.append(row)
    if all(row.passed is None for row in rows):
        raise EvalpinError(f"{path}:1: no row has a verdict", hint="add `passed`, true or false, to each row")
    if metric and all(row.metric is None for row in rows):
        raise EvalpinError(f"{path}:1: no row has a value for `{metric}`", hint=suggest(column, columns))
    return Arm(path, digest(text), rows)
