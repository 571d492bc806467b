"""Two suites, field by field."""

import difflib
from typing import Any

from evalpin.files.json_text import canonical
from evalpin.pins.diff import ABSENT, FieldChange, PartDiff, SuiteDiff
from evalpin.pins.drift import current_lock, listed
from evalpin.pins.suite import Suite
from evalpin.report.document import Bullets, Code, Document, Heading, Paragraph, Span, Style, Text

_VALUE = 70
_MARKS: dict[str, Style] = {"+": "good", "-": "bad"}


def _parts(diff: SuiteDiff) -> dict[str, PartDiff]:
    return {"cases": diff.cases, "judges": diff.judges, "rubrics": diff.rubrics}


def diff_json(diff: SuiteDiff) -> dict[str, Any]:
    """A renamed id is in `added` and `removed` too, so that those always give the difference of the two sets."""

    def field(change: FieldChange) -> dict[str, Any]:
        return {key: value for key, value in change._asdict().items() if value is not ABSENT}

    return {"before": diff.before.pins, "after": diff.after.pins} | {
        name: part.changes._asdict()
        | {
            "renamed": part.renamed,
            "fields": {each: list(map(field, found)) for each, found in part.fields.items()},
            "changed_everywhere": part.everywhere,
        }
        for name, part in _parts(diff).items()
    }


def _title(suite: Suite) -> str:
    lock = current_lock(suite)
    version = f"v{lock['version']}" if lock else "unlocked"
    name = suite.snapshot.name
    return f"{version}@{suite.pins['suite'][:8]}" + ("" if name.startswith(version) else f" ({name})")


def diff_document(diff: SuiteDiff) -> Document:
    document: Document = [Paragraph(f"Suite {_title(diff.before)} → {_title(diff.after)}", "bold")]
    for name, part in _parts(diff).items():
        if part.changes:
            document += _part(name, part)
    return document if len(document) > 1 else [*document, Paragraph("No case, judge or rubric differs.")]


def _part(name: str, part: PartDiff) -> Document:
    arrived = set(part.renamed.values())
    added = [each for each in part.changes.added if each not in arrived]
    removed = [each for each in part.changes.removed if each not in part.renamed]
    sizes = {"added": added, "removed": removed, "renamed": list(part.renamed), "edited": part.changes.edited}
    document: Document = [
        Heading(f"{name}: " + ", ".join(f"{len(ids):,} {verb}" for verb, ids in sizes.items() if ids))
    ]
    items: list[Text] = [[Span("added ", "good"), Span(each)] for each in added]
    items += [[Span("removed ", "bad"), Span(each)] for each in removed]
    items += [[Span("renamed ", "warn"), Span(f"{old} → {new}")] for old, new in part.renamed.items()]
    if part.everywhere:
        items.append(f"in every case: {listed(part.everywhere)} changed")
    for each, fields in part.fields.items():
        for change in fields:
            if change.field in part.everywhere:
                continue
            line: list[str | Span] = [Span("edited ", "warn"), Span(f"{each}: {change.field}")]
            if any(isinstance(value, str) and "\n" in value for value in change[1:]):
                document += [Bullets([*items, line]), _text_diff(change)]
                items = []
            else:
                items.append([*line, Span(" " + old_and_new(change))])
    return document + ([Bullets(items)] if items else [])


def old_and_new(change: FieldChange) -> str:
    old, new = ("(absent)" if value is ABSENT else canonical(value) for value in change[1:])
    # Long values are cut around the place where they part.
    start = next(
        (at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new))
    )
    start = start - 20 if start > 30 and max(len(old), len(new)) > _VALUE else 0
    old, new = (
        "…" * (start > 0) + text[start : start + _VALUE] + "…" * (len(text) > start + _VALUE)
        for text in (old, new)
    )
    return f"{old} → {new}"


def _text_diff(change: FieldChange) -> Code:
    old, new = ([] if value in (ABSENT, None) else str(value).split("\n") for value in change[1:])
    lines = list(difflib.unified_diff(old, new, lineterm="", n=1))[2:]
    return Code([Span(line, _MARKS.get(line[:1], "dim")) for line in lines], "diff")
