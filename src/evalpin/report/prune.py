"""What `prune` removed."""

from pathlib import Path
from typing import Any

from evalpin.git.project import Project
from evalpin.report.document import Bullets, Document, Paragraph, Span, Table, Text
from evalpin.runs.prune import Stale


def prune_json(stale: list[Stale], dry_run: bool) -> dict[str, Any]:
    return {
        "dry_run": dry_run,
        "bytes": sum(each.size for each in stale),
        "removed": [{"kind": each.kind, "name": each.name, "bytes": each.size} for each in stale],
    }


def _megabytes(stale: list[Stale]) -> str:
    return f"{sum(each.size for each in stale) / 1e6:,.1f} MB"


def prune_document(project: Project, stale: list[Stale], dry_run: bool) -> Document:
    if not stale:
        return [Paragraph("Nothing is old enough to remove.")]
    kinds: dict[str, list[Stale]] = {}
    for each in stale:
        kinds.setdefault(each.kind, []).append(each)
    rows: list[list[Text]] = [
        [kind, f"{len(some):,}", "" if kind == "private refs" else _megabytes(some)]
        for kind, some in kinds.items()
    ]
    document: Document = [
        Paragraph(
            f"{'Would remove' if dry_run else 'Removed'} {_megabytes(stale)}; the records in evals/runs/ stay."
        ),
        Table(("kind", "count", "size"), rows, "lrr", headed=False),
    ]
    if dry_run:
        document.append(Bullets([Span(project.show(Path(each.name))) for each in stale]))
    return document
