"""A judge's labelled examples, and the bars that it must clear on them."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from evalpin.errors import EvalpinError
from evalpin.files.text import as_text, as_truth
from evalpin.git.snapshot import Snapshot
from evalpin.pins.digests import digest, roll_up
from evalpin.suite.layout import JUDGES
from evalpin.suite.settings import JudgeSettings

if TYPE_CHECKING:
    from evalpin.runs.ledger import Answer

LABEL_FILES = ("calibration.jsonl", "calibration.csv")
ITEM_DIGITS = 16
_LISTS = ("turns", "messages", "tool_calls", "earlier")
_FIELDS = ("id", "input", "output", "label", "expectation", "expected", "trace_id", *_LISTS)


class Bars(NamedTuple):
    min_tpr: float = 0.8
    min_tnr: float = 0.8
    # Of each class.
    min_labels: int = 10


def bars(settings: JudgeSettings) -> Bars:
    return Bars(**settings.get("calibration", {}))


class Label(NamedTuple):
    id: str
    # True for an answer that should pass; None in a row that nobody has labelled yet.
    label: bool | None
    # `input` or `turns`, as a case gives it.
    given: dict[str, Any]
    answer: "Answer"
    expectation: Any
    # The digest of all that the judge sees, which leaves out the id and the label.
    item: str
    place: str


def labels_path(judge_name: str) -> str:
    """Where new labels go."""
    return f"{JUDGES}/{judge_name}/{LABEL_FILES[0]}"


def label_paths(snapshot: Snapshot, judge_name: str) -> list[str]:
    return [path for name in LABEL_FILES if snapshot.has(path := f"{JUDGES}/{judge_name}/{name}")]


def read_rows(snapshot: Snapshot, judge_name: str) -> dict[str, Label]:
    """Labelled or not, in the order of the files."""
    rows: dict[str, Label] = {}
    for path in label_paths(snapshot, judge_name):
        for row in parse_labels(snapshot.text(path), path):
            if (first := rows.setdefault(row.id, row)) is not row:
                raise EvalpinError(
                    f"{row.place}: the id `{row.id}` is already used at {first.place}",
                    hint="remove one of the rows, or give it an id of its own",
                )
    return rows


def labelled(rows: Mapping[str, Label]) -> dict[str, Label]:
    return {name: row for name, row in rows.items() if row.label is not None}


def read_labels(snapshot: Snapshot, judge_name: str) -> dict[str, Label]:
    """Only the rows that have a label."""
    return labelled(read_rows(snapshot, judge_name))


def labels_digest(labels: Mapping[str, Label]) -> str:
    return roll_up("labels", {name: f"{row.item} {row.label}" for name, row in labels.items()})


def parse_labels(text: str, path: str) -> list[Label]:
    from evalpin.files.rows import parse_rows

    rows = list(parse_rows(text, path, _FIELDS, blanks=True))
    if rows and not any("label" in row for _, row in rows):
        raise EvalpinError(
            f"{path}:{rows[0][0]}: no row has a `label`; this one has {', '.join(rows[0][1]) or 'no fields'}",
            hint="name the field that says pass or fail `label`",
        )
    return [read_label(row, f"{path}:{line}") for line, row in rows]


def _blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def read_id(row: Mapping[str, Any], place: str) -> str | None:
    if _blank(row.get("id")):
        return None
    if (text := as_text(row["id"])) is None:
        raise EvalpinError(f"{place}: an id is text or a whole number", hint="put it in quotes")
    return text.strip()


def read_truth(row: Mapping[str, Any], field: str, place: str) -> bool | None:
    """None for an empty field."""
    value = row.get(field)
    if (truth := as_truth(value)) is None and not _blank(value):
        raise EvalpinError(
            f"{place}: the {field} `{str(value)[:60]}` is neither pass nor fail",
            hint="write pass or fail (or true/false, yes/no, 1/0), or leave it empty",
        )
    return truth


def _list(row: Mapping[str, Any], field: str, place: str) -> list[Any]:
    from evalpin.files.json_text import parse_json

    value = [] if _blank(row.get(field)) else row[field]
    if isinstance(value, str) and value.lstrip().startswith("["):
        path, _, line = place.rpartition(":")
        value = parse_json(value, path, int(line))
    if not isinstance(value, list):
        raise EvalpinError(f"{place}: `{field}` must be a list", hint="write it as JSON: [...]")
    return value


def read_label(row: Mapping[str, Any], place: str) -> Label:
    from evalpin.files.json_text import canonical
    from evalpin.runner.answers import read_answer
    from evalpin.runner.faults import Crashed

    def refuse(cause: str, hint: str = "a row is {id, input, output, label}") -> EvalpinError:
        return EvalpinError(f"{place}: {cause}", hint=hint)

    turns, messages, calls, earlier = (_list(row, field, place) for field in _LISTS)
    if row.get("input") is None and not turns:
        raise refuse("the row has no `input`")
    if turns and not _blank(row.get("input")):
        raise refuse("the row has both `input` and `turns`", "keep one of them")
    if row.get("output") is None:
        raise refuse("the row has no `output`")
    if len(earlier) != max(len(turns) - 1, 0):
        raise refuse("`earlier` must hold an answer for each of `turns` but the last", "add or remove one")
    try:
        answer = read_answer({"output": row["output"], "messages": messages, "tool_calls": calls or None})
        if earlier:
            answer["earlier"] = [dict(read_answer(turn)) for turn in earlier]
    except Crashed as fault:
        raise refuse(str(fault), "write it as an agent would answer") from None
    stated = [row[field] for field in ("expectation", "expected") if not _blank(row.get(field))]
    if len(stated) > 1 and stated[0] != stated[1]:
        raise refuse("`expectation` and `expected` differ", "keep one of them")
    given, expectation = {"turns": turns} if turns else {"input": row["input"]}, next(iter(stated), None)
    try:
        item = digest(canonical([given, answer, expectation]))[:ITEM_DIGITS]
    except ValueError:
        raise refuse("the row holds a number too large for JSON", "put it in quotes") from None
    label = read_truth(row, "label", place)
    return Label(read_id(row, place) or item, label, given, answer, expectation, item, place)
