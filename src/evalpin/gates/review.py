"""Binding a review to a report's content."""

import re
from typing import TYPE_CHECKING

from evalpin.errors import EvalpinError
from evalpin.files.json_text import canonical
from evalpin.gates.results import Review
from evalpin.pins.digests import digest
from evalpin.runs.record import Record

if TYPE_CHECKING:
    from evalpin.analysis.compare import Comparison

_SEAL = re.compile(
    r"<!-- evalpin report ([0-9a-f]{64}) ([0-9a-f]{64}) run ([0-9a-f]+) text ([0-9a-f]{16}) -->"
)


def evidence_of(record: Record, baseline: str) -> str:
    """The run's pins and outcomes, and what it is compared with. Ids, times and reasons are left out."""
    outcomes = {name: [case["outcomes"], case["graders"]] for name, case in record["cases"].items()}
    return digest(canonical([record["pins"], baseline, outcomes]))


def review_of(record: Record, baseline: str, comparison: "Comparison | None") -> Review:
    evidence = evidence_of(record, baseline)
    rows = comparison and sorted(
        (row.id, row.before.tally, row.after.tally)
        for row in (*comparison.broke, *comparison.fixed, *comparison.worse)
    )
    return Review(digest(canonical([evidence, rows])), evidence)


def _checksum(body: str, review: Review) -> str:
    return digest(" ".join([*review, *body.split()]))[:16]


def seal(body: str, review: Review, run_id: str) -> str:
    """The report as a file that can be approved on any machine."""
    mark = f"{review.digest} {review.evidence} run {run_id} text {_checksum(body, review)}"
    return f"{body}\n<!-- evalpin report {mark} -->\n"


def unseal(text: str, path: str) -> tuple[Review, str, str]:
    """A report's review, its run's id and its headline."""
    hint = "run `evalpin gate nightly` or `evalpin gate release` to write it again"
    if not (marks := list(_SEAL.finditer(text))):
        raise EvalpinError(f"{path}:1: this is not a report that a gate wrote", hint=hint)
    mark = marks[-1]
    review, body = Review(mark[1], mark[2]), text[: mark.start()] + text[mark.end() :]
    if mark[4] != _checksum(body, review):
        raise EvalpinError(f"{path}:1: the report was edited after the gate wrote it", hint=hint)
    return review, mark[3], re.sub(r"^#+ |\\|<!---->", "", body.strip().partition("\n")[0])
