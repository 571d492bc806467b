"""Written cases, checked and put in canonical form."""

import json
import posixpath
import re
from collections.abc import Iterator
from datetime import date
from functools import lru_cache
from hashlib import sha256
from itertools import islice
from typing import Any, TypedDict

from evalpin.errors import EvalpinError
from evalpin.files.json_text import canonical
from evalpin.files.shapes import Trail, check
from evalpin.files.text import as_text, as_truth, fold
from evalpin.suite.case_files import Row, find_rows, place
from evalpin.suite.cases import Parsed
from evalpin.suite.check_shapes import Check, tidy_checks
from evalpin.suite.fields import FieldError, Fields
from evalpin.suite.settings import CaseSettings

_MAX_CASES, _UNCOUNTED = 250_000, 10_000
_MAX_REPEATED = 128 << 20
_SET_INPUT = 'add `input:`, or set `input = "FIELD"` under [cases] in evals/evalpin.toml'


class KnownFailure(TypedDict):
    reason: str
    until: str


class _Structured(TypedDict, total=False):
    checks: list[Check]
    known_failure: KnownFailure


@lru_cache(4)
def _fields(settings: str) -> Fields:
    """Shared between files, since it learns each layout of fields once."""
    return Fields(json.loads(settings))


def parse_cases(text: str, path: str, group: str, settings: CaseSettings) -> list[Parsed]:
    return list(each_case(text, path, group, settings))


def each_case(text: str, path: str, group: str, settings: CaseSettings) -> Iterator[Parsed]:
    fields = _fields(canonical(settings))
    cells = path.lower().endswith(".csv")
    last, size, repeated = None, 0, 0

    def locate(trail: Trail) -> str:
        return place(text, path, where, trail)

    for where, row, name, beside in _within_limit(find_rows(text, path, fields), path):
        try:
            if not isinstance(row, dict):
                raise FieldError("", "a case must be a mapping of fields", "write it as `- input: ...`")
            if beside:
                size = size if beside is last else len(canonical(beside))
                last, repeated = beside, repeated + size
                if repeated > _MAX_REPEATED:
                    raise FieldError(
                        "",
                        f"what stands beside the list is part of each case, in all over {_MAX_REPEATED >> 20} MiB",
                        "move the large values to a file in a fixtures/ folder",
                    )
            known, other = fields.split(row)
            if cells:
                _read_cells(known)
            if name is not None:
                other |= {"id": known["id"]} if known.get("id", name) != name else {}
                known["id"] = name
            yield _canonical_case(known, other, beside, group, where, locate)
        except FieldError as error:
            raise EvalpinError(f"{locate((error.field,))}: {error.cause}", hint=error.hint) from None
        except ValueError:
            raise EvalpinError(f"{locate(())}: a number is too large for JSON", hint="quote it") from None


def _within_limit(rows: Iterator[Row], path: str) -> Iterator[Row]:
    """Rows are cheapest one at a time. Those of a huge file are counted first, so that it is refused quickly."""
    yield from islice(rows, _UNCOUNTED)
    rest = list(islice(rows, _MAX_CASES - _UNCOUNTED))
    if next(rows, None):
        raise EvalpinError(
            f"{path}: the file has over {_MAX_CASES:,} cases", hint="split it into smaller files"
        )
    yield from rest


def _read_cells(known: dict[str, Any]) -> None:
    """A spreadsheet's cells are text; these fields hold YAML or JSON in theirs."""
    for field in ("checks", "turns", "known_failure", "tags", "judges", "fixtures"):
        cell = known.get(field)
        if cell and (field in ("checks", "turns", "known_failure") or cell.startswith("[")):
            from evalpin.files.yaml_text import parse_yaml

            try:
                [known[field]] = parse_yaml(cell, field)
            except (EvalpinError, ValueError) as error:
                raise FieldError(field, f"in the cell {error}", "write the cell as YAML or JSON") from None


def _canonical_case(
    known: dict[str, Any], other: dict[str, Any], beside: dict[str, Any], group: str, where: Any, locate: Any
) -> Parsed:
    given = canonical(_given(known, other))
    identifier = (
        _text(known["id"], "id").strip() if "id" in known else sha256(given.encode()).hexdigest()[:12]
    )
    if not identifier or "\0" in identifier:
        raise FieldError("id", "the id is empty or holds a NUL", "give the case an id")

    grading: dict[str, Any] = {}
    if "expectation" in known:
        grading["expectation"] = known["expectation"]
    if "checks" in known and known["checks"] != []:
        grading |= check(_Structured, {"checks": tidy_checks(known["checks"])}, locate)
    if "judges" in known:
        grading["judges"] = _names(known["judges"], "judges")
    if "skip" in known and (skip := as_truth(known["skip"])) is not False:
        grading["skip"] = skip or _text(known["skip"], "skip")
    if other:
        grading["other"] = other
    if beside:
        grading["beside"] = beside

    notes: dict[str, Any] = {"group": group} if group else {}
    if "tags" in known and (tags := _names(known["tags"], "tags")):
        notes["tags"] = tags
    if "critical" in known and _truth(known["critical"]):
        notes["critical"] = True
    if "trace_id" in known and (trace := _text(known["trace_id"], "trace_id").strip()):
        notes["trace_id"] = trace
    if "description" in known:
        notes["description"] = known["description"]
    if "known_failure" in known:
        failure = check(_Structured, {"known_failure": known["known_failure"]}, locate)["known_failure"]
        notes["known_failure"] = failure | {"until": _day(failure["until"])}

    fixtures = (
        [_fixture(name) for name in _names(known["fixtures"], "fixtures")] if "fixtures" in known else []
    )
    judges = grading.get("judges", [])
    return (
        identifier,
        where,
        given,
        canonical(grading),
        canonical(notes),
        fixtures,
        judges,
        "trace_id" in notes,
    )


def _given(known: dict[str, Any], other: dict[str, Any]) -> dict[str, Any]:
    if "turns" in known:
        if "input" in known:
            raise FieldError("turns", "the case has both `input` and `turns`", "keep one of them")
        if not isinstance(known["turns"], list) or not known["turns"]:
            raise FieldError("turns", "`turns` must be a list of messages", "write one `- message` a turn")
        return {"turns": known["turns"]}
    if "input" in known:
        return {"input": known["input"]}
    if "id" not in known or "checks" in known or not other:
        raise FieldError(
            "", f"the case has no input; its fields are {', '.join([*known, *other])}", _SET_INPUT
        )
    # Another tool runs this case, and any of its unknown fields may be what the agent sees.
    return {"fields": other}


def _text(value: Any, field: str) -> str:
    text = value if type(value) is str else as_text(value)
    if text is None:
        raise FieldError(field, f"`{field}` must be text", "put it in quotes")
    return text


def _truth(value: Any) -> bool:
    truth = as_truth(value)
    if truth is None:
        raise FieldError(
            "critical", f"`critical` is `{value}`, neither true nor false", "write true or false"
        )
    return truth


def _names(value: Any, field: str) -> list[str]:
    if not isinstance(value, list):
        value = [name.strip() for name in re.split("[,;\n]", _text(value, field)) if name.strip()]
    return [name if type(name) is str else _text(name, field) for name in value]


def _fixture(name: str) -> str:
    tidy = posixpath.normpath(name.replace("\\", "/"))
    if re.match(r"/|[A-Za-z]:|\.\.(/|$)", tidy):
        raise FieldError(
            "fixtures", f"the fixture `{name}` is outside fixtures/", "name it from inside that folder"
        )
    return tidy


def _day(text: str) -> str:
    found = re.fullmatch(r"(\d{4})[-/._](\d\d?)[-/._](\d\d?)(?:[t_].*)?", fold(text))
    try:
        return date(*map(int, found.groups() if found else (0, 0, 0))).isoformat()
    except ValueError:
        raise FieldError(
            "known_failure",
            f"`until` is `{text}`, not a date that starts with the year",
            "write it as YYYY-MM-DD",
        ) from None
