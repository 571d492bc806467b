"""Turning reviewed traces into cases or calibration labels."""

import json
import posixpath
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from evalpin.adopt.promote_files import (
    BOM,
    ELSEWHERE,
    Insertion,
    as_lines,
    case_insertions,
    insert,
    table_columns,
)
from evalpin.adopt.promote_traces import Trace
from evalpin.errors import EvalpinError
from evalpin.files.shapes import suggest
from evalpin.files.text import as_text, check_size, decode, fold
from evalpin.files.write import write_whole
from evalpin.git.ignored import ignore_rules
from evalpin.pins.suite import Suite
from evalpin.suite.case_files import find_rows
from evalpin.suite.case_parser import parse_cases
from evalpin.suite.cases import Parsed
from evalpin.suite.fields import FieldError, Fields
from evalpin.suite.layout import CASE_SUFFIXES, CASES
from evalpin.suite.settings import CaseSettings

DEFAULT_FILE = f"{CASES}/golden/promoted.yaml"
# What a case and a label take from a trace, in the order written.
_CASE = (
    "id",
    "trace_id",
    "description",
    "critical",
    "tags",
    "input",
    "turns",
    "expectation",
    "judges",
    "fixtures",
    "checks",
    "known_failure",
)
_LABEL = (
    "id",
    "trace_id",
    "input",
    "turns",
    "earlier",
    "output",
    "messages",
    "tool_calls",
    "expectation",
    "label",
)


class Promoted(NamedTuple):
    trace_id: str
    id: str
    path: str


class Promotion(NamedTuple):
    path: str
    added: list[Promoted]
    already: list[Promoted]
    notes: list[str]
    # What joins the file.
    text: str


class _Target:
    def __init__(self, suite: Suite, path: str) -> None:
        self.path, self.file = path, suite.project.inside(path)
        if self.file.exists():
            check_size(self.file.stat().st_size, path)
        self.data = self._read()
        self.clean = decode(self.data, path)
        self.text = self.data.decode().removeprefix(BOM)

    def _read(self) -> bytes:
        return self.file.read_bytes() if self.file.exists() else b""

    def add(self, ways: Iterable[Insertion], reads_right: Callable[[str], bool], write: bool) -> str:
        """Make the first of these insertions after which the file reads as it should."""
        for insertion in ways:
            data = insert(self.data.decode(), insertion).encode()
            check_size(len(data), self.path)
            try:
                if not reads_right(decode(data, self.path)):
                    continue
            except EvalpinError:
                continue
            if self._read() != self.data:
                raise EvalpinError(f"{self.path} changed meanwhile", hint="run the command again")
            if write:
                write_whole(self.file, data)
            return insertion[1]
        raise EvalpinError(
            f"{self.path}: the new rows would not read back as they are, so the file is left alone",
            hint=f"{ELSEWHERE}; a CSV cell holds only text",
        )


def _check_target(suite: Suite, path: str) -> None:
    if path in suite.layout.case_files:
        return
    folder = "/" + posixpath.dirname(path) + "/"
    if not path.startswith(CASES + "/") or "/fixtures/" in folder or "/." in path:
        raise EvalpinError(
            f"{path} is no case file of the suite", hint=f"name one, or a new file in {CASES}/"
        )
    if not path.lower().endswith(CASE_SUFFIXES):
        raise EvalpinError(f"{path}: cases are not read from this kind of file", hint=ELSEWHERE)
    if ignore_rules(suite.project, [path]):
        raise EvalpinError(
            f"git ignores {path}, so it would be no part of the suite", hint="name another file"
        )


def _parsed(trace: Trace, row: dict[str, Any]) -> Parsed:
    try:
        return parse_cases(json.dumps([row]), "trace.json", "", {})[0]
    except EvalpinError as error:
        raise EvalpinError(f"{trace.place}: {error.message.partition(': ')[2]}", error.hint) from None


def _case_row(suite: Suite, trace: Trace) -> dict[str, Any]:
    fields = {"id": trace.id} | trace.fields
    row = {name: fields[name] for name in _CASE if name in fields}
    row = {name: value for name, value in row.items() if value not in ("", []) or name in ("input", "judges")}
    if "expectation" not in row and "checks" not in row:
        raise EvalpinError(
            f"{trace.place}: trace `{trace.id}` does not say what a right answer is",
            hint="give it `expectation` or `checks`, or pass --expectation or --check; its output may be the mistake",
        )
    parsed = _parsed(trace, row)
    for judge in parsed[6]:
        if judge not in suite.layout.judges:
            raise EvalpinError(
                f"{trace.place}: there is no judge `{judge}`", suggest(judge, suite.layout.judges)
            )
    graded = "checks" in row or row.get("judges", suite.layout.judges)
    if (
        not graded
        and suite.config.get("agent", {}).keys() & {"call", "command", "url"}
        and "harness" not in suite.config
    ):
        raise EvalpinError(
            f"{trace.place}: no judge would read the expectation of `{trace.id}`, so nothing could fail it",
            hint="add a check, such as --check 'contains: refund'",
        )
    return row | {"id": parsed[0]}


def _spellings(target: _Target, settings: CaseSettings) -> tuple[dict[str, list[str]], bool]:
    """Where each field goes in a row of this file, and whether its cases stand under their ids."""
    fields, keyed = Fields(settings), False
    written: dict[str, None] = {}
    if target.path.lower().endswith(".csv"):
        written = dict.fromkeys(filter(None, table_columns(target.clean, fields)[1]))
    else:
        for _, row, name, _ in find_rows(target.clean, target.path, fields):
            written, keyed = dict.fromkeys(row), name is not None
    known: dict[str, Any] = {}
    with suppress(FieldError):
        known = fields.split({name: name for name in written})[0]
    spelt = {field: [name] for field, name in known.items()}
    mapping: dict[str, Any] = dict(settings)
    for field in mapping.keys() & _CASE:
        name = mapping[field]
        if fold(known.get(field, "")) != fold(name) and (field not in known or not written):
            spelt[field] = [name] if target.path.lower().endswith(".csv") else name.split(".")
    return spelt, keyed


def _respelt(row: dict[str, Any], spellings: dict[str, list[str]]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for field, value in row.items():
        *above, name = spellings.get(field, [field])
        into = result
        for step in above:
            into = into.setdefault(step, {})
        into[name] = value
    return result


def _meaning(case: Parsed) -> tuple[Any, ...]:
    """Without what a case gets from its file: its place, its list's neighbours, the shell of a nested field."""
    grading = {name: value for name, value in json.loads(case[3]).items() if name not in ("beside", "other")}
    return case[0], case[2], grading, case[4]


def promote_cases(suite: Suite, traces: list[Trace], path: str, write: bool) -> Promotion:
    _check_target(suite, path)
    target, settings = _Target(suite, path), suite.config.get("cases", {})
    cases = suite.cases.values()
    traced = {trace: Promoted(trace, c.id, c.path) for c in cases if (trace := c.notes.get("trace_id"))}
    ids, inputs = {case.id: case.path for case in cases}, {case.given_json: case.id for case in cases}
    result = Promotion(path, [], [], [], "")
    rows, meant = [], []
    for trace in traces:
        if trace.id in traced:
            result.already.append(traced[trace.id])
            continue
        row = _case_row(suite, trace)
        name, parsed = row["id"], _parsed(trace, row)
        if name in ids:
            raise EvalpinError(
                f"{trace.place}: case id `{name}` is already used in {ids[name]}",
                hint="pass another with --id",
            )
        if (twin := inputs.setdefault(parsed[2], name)) != name:
            result.notes.append(f"Case `{twin}` has the same input as `{name}`.")
        traced[trace.id], ids[name] = Promoted(trace.id, name, path), path
        result.added.append(traced[trace.id])
        rows.append(row)
        meant.append(_meaning(parsed))
    if not rows:
        return result

    def read(text: str) -> dict[str, Parsed]:
        return {case[0]: case for case in parse_cases(text, path, "", settings)}

    before, (spellings, keyed) = read(target.clean), _spellings(target, settings)
    names = [row.pop("id") if keyed else row["id"] for row in rows]

    def reads_right(text: str) -> bool:
        after = read(text)
        kept = all(name in after and after[name][2:] == case[2:] for name, case in before.items())
        return kept and [_meaning(case) for name, case in after.items() if name not in before] == meant

    rows = [_respelt(row, spellings) for row in rows]
    ways = case_insertions(target.text, target.clean, path, Fields(settings), rows, names)
    return result._replace(text=target.add(ways, reads_right, write))


def promote_labels(suite: Suite, traces: list[Trace], judge: str, write: bool) -> Promotion:
    from evalpin.calibration import labels
    from evalpin.files.rows import parse_rows

    if judge not in suite.layout.judges:
        raise EvalpinError(f"there is no judge `{judge}`", hint=suggest(judge, suite.layout.judges))
    snapshot, path = suite.snapshot, labels.labels_path(judge)
    target, known = _Target(suite, path), labels.read_rows(snapshot, judge)
    by_trace = {}
    for file in labels.label_paths(snapshot, judge):
        for line, row in parse_rows(
            snapshot.text(file), file, ("id", "input", "output", "label"), blanks=True
        ):
            by_trace[(as_text(row.get("trace_id")) or "").strip()] = labels.read_label(row, f"{file}:{line}")
    by_item = {label.item: label for label in known.values()}
    result, rows, meant = Promotion(path, [], [], [], ""), [], []
    for trace in traces:
        fields = {"id": trace.id} | trace.fields
        row = {name: fields[name] for name in _LABEL if name in fields}
        label = labels.read_label(row, trace.place)
        if label.label is None:
            raise EvalpinError(
                f"{trace.place}: trace `{trace.id}` has no label",
                hint="give it a `label`, or pass --label pass or fail",
            )
        if there := by_trace.get(trace.id) or by_item.get(label.item):
            if there.label != label.label:
                says = {True: "pass", False: "fail", None: "nothing"}[there.label]
                raise EvalpinError(
                    f"{there.place}: trace `{trace.id}` is already there, and its label says {says}",
                    hint="correct the label on that line, or in the trace",
                )
            result.already.append(Promoted(trace.id, there.id, there.place.rpartition(":")[0]))
            continue
        if label.id in known:
            raise EvalpinError(
                f"{trace.place}: the id `{label.id}` is already used at {known[label.id].place}",
                hint="pass another with --id",
            )
        known[label.id] = by_trace[trace.id] = by_item[label.item] = label._replace(place=f"{path}:0")
        result.added.append(Promoted(trace.id, label.id, path))
        rows.append(row | {"label": label.label})
        meant.append(label[:-1])
    if not rows:
        return result
    before = [label[:-1] for label in labels.parse_labels(target.clean, path)]

    def reads_right(text: str) -> bool:
        return [label[:-1] for label in labels.parse_labels(text, path)] == before + meant

    return result._replace(text=target.add([as_lines(target.text, rows)], reads_right, write))
