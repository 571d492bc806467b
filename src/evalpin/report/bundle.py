"""An exported or imported run."""

from typing import Any

from evalpin.report.document import Document, Paragraph, Span
from evalpin.runs.bundle import Moved


def moved_document(moved: Moved, verb: str, place: str) -> Document:
    parts = ["record", *["outputs"] * moved.outputs, *["uncommitted files"] * moved.files]
    start = verb if moved.changed else "Already here:"
    line = Span(f"{start} run {moved.run.record['name']} ({', '.join(parts)}): {place}")
    return [Paragraph([line]), *(Paragraph(note, "warn") for note in moved.notes)]


def moved_json(moved: Moved, place: str) -> dict[str, Any]:
    record = moved.run.record
    fields = {key: value for key, value in moved._asdict().items() if key != "run"}
    return {"path": place, "id": record["id"], "name": record["name"], "pins": record["pins"], **fields}
