"""Judges against their labels."""

from typing import Any

from evalpin.calibration.calibrate import Calibrated, Calibration
from evalpin.calibration.evidence import LEAKED, NONE, Waiver, figures_of
from evalpin.calibration.sample import Sample
from evalpin.calibration.standing import evidence_path
from evalpin.report.counts import count
from evalpin.report.document import Bullets, Document, Heading, Paragraph, Span, Table, Text
from evalpin.report.words import percent
from evalpin.runner.answers import text_of
from evalpin.stats.agreement import kappa, kappa_interval, tnr, tpr
from evalpin.stats.rates import wilson

_FEW = 10


def _judge_json(result: Calibration) -> dict[str, Any]:
    counts = tp, fn, fp, tn = result.confusion

    def example(name: str) -> dict[str, Any]:
        entry = result.entries[name]
        verdict = None if entry.verdict == NONE else entry.verdict == "pass"
        return {
            "id": name,
            "label": entry.label == "pass",
            "verdict": verdict,
            "reason": result.reasons.get(name),
        }

    return {
        **counts._asdict(),
        "tpr": tpr(counts),
        "tnr": tnr(counts),
        "kappa": kappa(counts),
        "ok": result.ok,
        "intervals": {
            "tpr": wilson(tp, tp + fn) if tp + fn else None,
            "tnr": wilson(tn, tn + fp) if tn + fp else None,
            "kappa": kappa_interval(counts),
        },
        "bars": result.bars._asdict(),
        "shortfalls": result.shortfalls,
        "complete": not result.ungraded,
        "imported": result.imported,
        "labels": len(result.entries),
        "disagreements": [example(name) for name in result.disagreements],
        "flipped": [example(name) for name in result.flipped],
        "no_verdict": [example(name) for name in result.having(NONE)],
        "leaked": result.having(LEAKED),
        "unlabelled": result.unlabelled,
        "repeated": result.repeated,
        "unknown_ids": result.strays,
        "calls": result.calls,
        "cost": result.cost,
        "models": result.models,
        "written": result.written,
    }


def calibration_json(found: Calibrated) -> dict[str, Any]:
    return {
        "ok": not found.status,
        "judges": {name: _judge_json(result) for name, result in found.judges.items()},
        "errors": {
            name: {"error": error.message, "hint": error.hint} for name, error in found.errors.items()
        },
    }


def calibration_document(found: Calibrated, check: bool = False, everything: bool = False) -> Document:
    document: Document = []
    for result in found.judges.values():
        document += _judge_document(result, check, None if everything else _FEW)
    for name, error in found.errors.items():
        document += [Heading(f"Judge `{name}`: NOT MEASURED"), Paragraph(Span(error.message, "bad"))]
        document += [Paragraph(Span(f"hint: {error.hint}"))] * bool(error.hint)
    return document or [Paragraph("No judge needs calibration.")]


def _brief(text: str, most: int) -> str:
    text = " ".join(text[: 10 * most].split())
    return text if len(text) <= most else text[: most - 1] + "…"


def _judge_document(result: Calibration, check: bool, most: int | None) -> Document:
    state = "FAILS its calibration" if result.shortfalls else "calibrated"
    if result.ungraded:
        state = f"INCOMPLETE, no verdict on {len(result.ungraded):,}"
    source = "imported verdicts" if result.imported else count(result.calls, "call")
    source += f", cost {result.cost:.4g}" if result.cost is not None else ""
    document: Document = [
        Heading(f"Judge `{result.name}`: {state} ({count(len(result.entries), 'label')}, {source})")
    ]
    if result.shortfalls:
        best = "even if every missing verdict agreed, " * bool(result.ungraded)
        document.append(Bullets([Span(best + text, "bad") for text in result.shortfalls]))
    document += _figures(result)
    if notes := _notes(result, most):
        document.append(Bullets(notes))
    lists = (
        ("No verdict, so nothing is written", result.ungraded),
        ("Flipped since the last calibration", result.flipped),
        ("Disagreements", result.disagreements),
    )
    for title, names in lists:
        if names:
            rows = [_example_row(result, name) for name in names[:most]]
            document += [
                Heading(f"{title}: {len(names):,}"),
                Table(("id", "label", "judge", "why"), rows, "llll"),
            ]
    if most and any(len(names) > most for _, names in lists):
        document.append(Paragraph("For every example, add `--all`.", "dim"))
    if result.ungraded and not check:
        again = "Run the same command again: it asks only about those without a verdict."
        document.append(Paragraph(f"{again} If one never gets any, mend the judge or remove that label."))
    elif result.entries and not check:
        done = "wrote" if result.written else "unchanged:"
        document.append(Paragraph(Span(f"{done} {evidence_path(result.name)}", "dim")))
    tp, fn, fp, tn = result.confusion
    if min(tp + fn, fp + tn) < result.bars.min_labels and not result.ungraded:
        sample = f"`evalpin calibrate {result.name} --sample 60 --from latest`"
        document.append(Paragraph([Span("next:", "bold"), f" run {sample}, and label the rows that it adds"]))
    return document


def _example_row(result: Calibration, name: str) -> list[Text]:
    entry = result.entries[name]
    verdict = entry.verdict
    if name in result.flipped:
        verdict = f"{'fail' if verdict == 'pass' else 'pass'} → {verdict}"
    why: list[str | Span] = [Span(_brief(result.reasons[name], 240) + " ")] if name in result.reasons else []
    if entry.verdict != NONE:
        why.append(Span(f"(output: {_brief(text_of(result.rows[name].answer['output']), 100)})", "dim"))
    return [Span(name), entry.label, Span(verdict, "good" if entry.verdict == entry.label else "bad"), why]


def _figures(result: Calibration) -> Document:
    counts = tp, fn, fp, tn = result.confusion
    if not sum(counts):
        return []
    before: Any = result.previous.get("figures", {}) if result.previous else {}
    if before == figures_of(result.entries):
        before = {}
    rows: list[list[Text]] = []
    for name, right, total, bar in (
        ("TPR", tp, tp + fn, result.bars.min_tpr),
        ("TNR", tn, tn + fp, result.bars.min_tnr),
    ):
        rate: Text = "unknown"
        interval = ""
        if total:
            rate = Span(percent(right / total), "good" if right / total >= bar else "bad")
            interval = " to ".join(map(percent, wilson(right, total)))
        old = percent(before[name.lower()]) if name.lower() in before else ""
        rows.append([name, rate, f"{right:,}/{total:,}", interval, f"{100 * bar:g}%", old])
    if (agreement := kappa(counts)) is not None and (span := kappa_interval(counts)):
        old = f"{before['kappa']:.2f}" if "kappa" in before else ""
        rows.append(["kappa", f"{agreement:.2f}", "", f"{span.low:.2f} to {span.high:.2f}", "", old])
    header = ("", "", "agreed", "95% interval", "bar", "before")[: 6 if before else 5]
    matrix = [["label: pass", f"{tp:,}", f"{fn:,}"], ["label: fail", f"{fp:,}", f"{tn:,}"]]
    return [
        Table(("", "judge: pass", "judge: fail"), matrix, "lrr"),
        Table(header, [row[: len(header)] for row in rows], "lrrrrr"[: len(header)]),
    ]


def _notes(result: Calibration, most: int | None) -> list[Text]:
    groups = (
        ("Pasted into the prompt or a rubric, and left out", result.having(LEAKED)),
        ("No verdict, and left out", result.having(NONE) if result.imported else []),
        ("Not labelled yet, and left out", result.unlabelled),
        ("Verdicts for ids that no label has", result.strays),
        ("The same example under several ids, counted once for each", result.repeated),
    )
    notes: list[Text] = [
        [
            Span(f"{title} ({len(names):,}): ", "warn"),
            Span(", ".join(names[:most]) + ", ..." * (names[:most] != names)),
        ]
        for title, names in groups
        if names
    ]
    if result.models:
        before = result.previous.get("models") if result.previous else None
        moved = (
            f"; the last calibration was answered by {', '.join(before)}"
            if before and before != result.models
            else ""
        )
        notes.append(Span(f"Answered by {', '.join(result.models)}{moved}", "warn" if moved else ""))
    return notes


def waiver_document(waivers: dict[str, Waiver]) -> Document:
    return [
        Paragraph(
            [
                f"Judge `{name}` is WAIVED until {waiver['until']}, or until it is edited: ",
                Span(f"{waiver['reason']}. It cannot block a gate. Commit {evidence_path(name)}."),
            ]
        )
        for name, waiver in waivers.items()
    ] or [Paragraph("There is nothing to waive: no calibration is missing, stale or failing.")]


def sample_document(sample: Sample, wanted: int) -> Document:
    short = f" The run has no more outputs that are new to it; {wanted:,} were asked for." * (
        len(sample.ids) < wanted
    )
    document: Document = [Paragraph(Span(f"Added {count(len(sample.ids), 'row')} to {sample.path}.{short}"))]
    if sample.ids:
        text = "Set each `label` to true (acceptable) or false, remove anything private, and run `evalpin calibrate`."
        document.append(Paragraph(text))
    return document
