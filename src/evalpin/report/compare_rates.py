"""Rates by group, judge and tag, and pass^k, on the paired cases of two runs."""

from typing import Any

from evalpin.analysis.compare import Comparison
from evalpin.analysis.summary import Rate, RunSummary, summarise
from evalpin.report.document import Document, Heading, Paragraph, Span, Table, Text
from evalpin.report.run import rate_json
from evalpin.report.words import percent
from evalpin.runs.record import CaseResult

_KINDS = {"groups": "group", "judges": "judge", "tags": "tag"}
_FEW_TAGS = 5


def _summaries(result: Comparison) -> list[RunSummary]:
    """Both sides under run B's groups and tags, so that each row is of the same cases."""
    record = result.b.record
    summaries = []
    for side in (result.pairing.before, result.pairing.after):
        cases: dict[str, CaseResult] = {
            name: record["cases"][name] | {"outcomes": outcomes, "graders": graders}
            for name, (outcomes, graders) in side.items()
        }
        summaries.append(summarise(result.b._replace(record=record | {"cases": cases})))
    return summaries


def _both(old: RunSummary, new: RunSummary, kind: str) -> dict[str, tuple[Any, Any]]:
    before, after = getattr(old, kind), getattr(new, kind)
    return {name: (before[name], after[name]) for name in before if name in after}


def rates_json(result: Comparison) -> dict[str, Any]:
    old, new = _summaries(result)
    found: dict[str, Any] = {
        key: {k: {"before": a, "after": b} for k, (a, b) in _both(old, new, kind).items()}
        for key, kind in (("pass^k", "pass_hat"), ("pass@k", "pass_at"))
    }
    return found | {
        kind: {
            name: {"before": rate_json(a), "after": rate_json(b)}
            for name, (a, b) in _both(old, new, kind).items()
        }
        for kind in _KINDS
    }


def _cell(rate: Rate) -> str:
    return f"{percent(rate.rate)} ({' to '.join(map(percent, rate.interval))})"


def rates_document(result: Comparison, everything: bool) -> Document:
    old, new = _summaries(result)
    rows: list[list[Text]] = []
    for kind, word in _KINDS.items():
        rates = list(_both(old, new, kind).items())
        if kind == "tags" and not everything:
            moves = {name: abs(after.rate - before.rate) for name, (before, after) in rates}
            rates = sorted(
                (item for item in rates if moves[item[0]] > 1e-9), key=lambda item: -moves[item[0]]
            )
            rates = rates[:_FEW_TAGS]
        rows += [
            [
                [Span(f"{word} ", "dim"), Span(name)],
                _cell(before),
                _cell(after),
                f"{after.cases:,}",
                f"{before.passed:,}/{before.trials:,} → {after.passed:,}/{after.trials:,}",
            ]
            for name, (before, after) in rates
        ]
    document: Document = []
    if rows:
        header = ("", "before", "after", "cases", "trials passed")
        document += [Heading("Rates on the paired cases, with 95% intervals"), Table(header, rows, "lrrrr")]
    if (k := min(len(old.pass_hat), len(new.pass_hat))) > 1:
        document.append(
            Paragraph(
                f"pass^{k} {percent(old.pass_hat[k])} → {percent(new.pass_hat[k])} (all of {k} trials), "
                f"pass@{k} {percent(old.pass_at[k])} → {percent(new.pass_at[k])} (any of them)"
            )
        )
    return document
