"""One run."""

from collections.abc import Mapping
from typing import Any

from evalpin.analysis.summary import Rate, Reasons, RunSummary, Trouble
from evalpin.git.project import Project
from evalpin.pins.drift import listed
from evalpin.report.counts import count
from evalpin.report.document import Bullets, Document, Heading, Paragraph, Span, Table, Text
from evalpin.report.words import cautions, grader_name, percent, run_labels, share
from evalpin.runs.record import ERROR, IMPORTED, MISSING, OUTCOME_NAMES, UNGRADED
from evalpin.runs.scores import tally

_FEW = 10


def rate_json(rate: Rate) -> dict[str, Any]:
    return {
        "rate": rate.rate,
        **rate.interval._asdict(),
        "cases": rate.cases,
        "passed": rate.passed,
        "trials": rate.trials,
    }


def _judge_json(summary: RunSummary, name: str) -> dict[str, Any]:
    corrected = summary.corrected.get(name)
    return rate_json(summary.judges[name]) | {
        "corrected": corrected and {"rate": corrected[0], **corrected[1]._asdict()}
    }


def run_json(summary: RunSummary) -> dict[str, Any]:
    record, score = summary.run.record, summary.score
    header: Mapping[str, Any] = record
    kept = (
        "id",
        "name",
        "created",
        "source",
        "commit",
        "locked",
        "pins",
        "labels",
        "selection",
        "trials",
        "reused",
        "usage",
    )
    return {
        "path": summary.run.path.as_posix(),
        **{key: header[key] for key in kept},
        "resumed": header.get("resumed", 0),
        "dirty": record["uncommitted"] is not None,
        "partial": record["selection"]["partial"],
        "complete": summary.complete,
        "score": score and score.rate,
        "low": score and score.interval.low,
        "high": score and score.interval.high,
        "cases": score.cases if score else 0,
        "counts": {name: summary.counts.get(letter, 0) for letter, name in OUTCOME_NAMES.items()},
        "pass^k": summary.pass_hat,
        "pass@k": summary.pass_at,
        "groups": {name: rate_json(rate) for name, rate in summary.groups.items()},
        "tags": {name: rate_json(rate) for name, rate in summary.tags.items()},
        "judges": {name: _judge_json(summary, name) for name in summary.judges},
        "calibration": {
            name: judge["calibration"] for name, judge in record["judges"].items() if "calibration" in judge
        },
        "failing": summary.failing,
        "skipped": summary.skipped,
        "warnings": cautions(record),
        "outcomes": {
            name: [OUTCOME_NAMES[letter] for letter in case["outcomes"]]
            for name, case in record["cases"].items()
        },
    }


def trouble_words(trouble: Trouble | None) -> str:
    """`judge tone: too curt`, or `error: agent.py:3: KeyError`."""
    if trouble is None:
        return ""
    what = grader_name(trouble.grader) if trouble.grader else OUTCOME_NAMES[trouble.outcome]
    # Other tools give their graders names such as `passed` and `correct`.
    what = f"grader {what}" if trouble.grader and trouble.grader.startswith(IMPORTED) else what
    reason = " ".join((trouble.reason or "")[:1000].split())
    return f"{what}: {reason if len(reason) <= 240 else reason[:239] + '…'}" if reason else what


def _rate_row(kind: str, name: str, rate: Rate) -> list[Text]:
    low, high = map(percent, rate.interval)
    return [
        [Span(f"{kind} ", "dim"), Span(name)],
        percent(rate.rate),
        f"{low} to {high}",
        f"{rate.cases:,}",
        f"{rate.passed:,}/{rate.trials:,}",
    ]


def _corrected_row(summary: RunSummary, name: str) -> list[Text]:
    rate, interval = summary.corrected[name]
    imported = summary.run.record["judges"][name]["calibration"].get("imported", False)
    title = "↳ corrected for its errors" + " (imported verdicts)" * imported
    # The estimate is cut off at 0 and 1, where it is no finding that every answer failed or passed.
    estimate = {0.0: "near 0%", 1.0: "near 100%"}.get(round(rate, 9), f"about {percent(rate)}")
    return [Span(title, "dim"), estimate, " to ".join(map(percent, interval)), "", ""]


def run_document(project: Project, summary: RunSummary, everything: bool = False) -> Document:
    record, score = summary.run.record, summary.score
    headline = "no score"
    if score:
        low, high = map(percent, score.interval)
        headline = f"{percent(score.rate)} (95% interval {low} to {high})"
        headline += f" on {count(score.cases, 'case')}, {count(score.trials, 'trial')}"
    state = f"commit {record['commit'][:7]}" if record["commit"] else "no commit yet"
    state += " with uncommitted changes" * bool(record["commit"] and record["uncommitted"])
    state += f"; outputs reused from run {record['reused'][0]}" if record["reused"] else ""
    if resumed := record.get("resumed"):
        state += f"; {count(resumed, 'output')} reused from before an interruption"
    document: Document = [
        Heading(f"Run `{record['name']}`: {'' if summary.complete else 'INCOMPLETE, '}{headline}"),
        Paragraph(f"{run_labels(record)}; {state}", "dim"),
        *(Paragraph(text, "warn") for text in cautions(record)),
    ]
    reasons = Reasons(project, summary.run)
    document += _gaps(summary, reasons)
    if (k := len(summary.pass_hat)) > 1:
        document.append(
            Paragraph(
                f"pass^{k} {percent(summary.pass_hat[k])} (all of {k} trials), "
                f"pass@{k} {percent(summary.pass_at[k])} (any of them)"
            )
        )
    tags = (
        summary.tags if everything else dict(sorted(summary.tags.items(), key=lambda item: item[1].rate)[:5])
    )
    kinds = (("group", summary.groups), ("judge", summary.judges), ("tag", tags))
    rows = []
    for kind, rates in kinds:
        for name, rate in rates.items():
            rows.append(_rate_row(kind, name, rate))
            if kind == "judge" and name in summary.corrected:
                rows.append(_corrected_row(summary, name))
    if rows:
        document.append(Table(("", "rate", "95% interval", "cases", "trials"), rows, "lrrrr"))
    shown = summary.failing if everything else summary.failing[:_FEW]
    if shown:
        cases = record["cases"]
        failing: list[list[Text]] = [
            [
                Span(name),
                share(tally(cases[name]["outcomes"])),
                [
                    Span("CRITICAL " * cases[name].get("critical", False), "bad"),
                    Span(f"{about} — " if (about := cases[name].get("about")) else ""),
                    Span(trouble_words(reasons.of(name)), "dim"),
                ],
            ]
            for name in shown
        ]
        document += [
            Heading(f"Failing: {count(len(summary.failing), 'case')}"),
            Table(("case", "passed", "about, and why it failed"), failing, "lrl", headed=False),
        ]
    if len(shown) < len(summary.failing) or len(tags) < len(summary.tags):
        document.append(
            Paragraph(f"For every failing case and tag: `evalpin show {record['id']} --all`", "dim")
        )
    if summary.skipped:
        document.append(
            Paragraph(
                f"Skipped and left out: {listed(summary.skipped, len(summary.skipped) if everything else _FEW)}"
            )
        )
    return [*document, Paragraph([Span("record: " + project.show(summary.run.path), "dim")])]


def _gaps(summary: RunSummary, reasons: Reasons) -> Document:
    """Trials that ended without a verdict, each kind with its first cause."""
    meanings = {
        ERROR: "crashed or timed out, and count as failures",
        UNGRADED: "got no verdict from a grader, and are left out",
        MISSING: "got no answer, and are left out",
    }
    items: list[Text] = []
    for letter, meaning in meanings.items():
        if summary.counts.get(letter):
            name = next(
                name for name, case in summary.run.record["cases"].items() if letter in case["outcomes"]
            )
            cause = Span(f" Case {name}, {trouble_words(reasons.of(name, letter))}")
            items.append([Span(f"{summary.counts[letter]:,} of the trials {meaning}.", "warn"), cause])
    return [Bullets(items)] if items else []
