"""How often each rule would be wrong."""

from typing import Any

from evalpin.gates.noise import RuleNoise
from evalpin.gates.odds import POWER, TOLERATED, Odds
from evalpin.report.counts import count
from evalpin.report.document import Bullets, Document, Heading, Paragraph, Span, Table, Text
from evalpin.report.words import percent, points

_RECORD = "run `evalpin noise --run`, which runs this version twice"


def _title(row: RuleNoise) -> str:
    return f"{row.step}: {row.rule['level']}_if {row.rule['text']}" if row.step else "critical vetoes"


def headline(rows: list[RuleNoise]) -> str:
    blocking = [(row.odds, row) for row in rows if row.odds and row.rule["level"] == "block"]
    if not any(row.odds for row in rows):
        return "No recorded runs tell how often the gates would be wrong." if rows else "No gate has a rule."
    if not blocking:
        return "No blocking rule has runs to tell how often it would be wrong."
    odds, row = max(blocking, key=lambda each: (each[0].chance, each[0].high))
    return (
        f"The noisiest blocking rule, `{_title(row)}`, would stop {percent(odds.chance)} of innocent changes "
        f"({percent(odds.low)} to {percent(odds.high)})."
    )


def _advice(odds: Odds) -> str:
    if odds.rate is None:
        return ""
    words = f"rate {percent(odds.rate)}; supports "
    words += f"a bar of {percent(odds.supported_bar)}" if odds.supported_bar else "no bar"
    if odds.higher_bar and odds.cases_needed:
        words += f"; {percent(odds.higher_bar)} needs about {count(odds.cases_needed, 'case')}"
    return words


def _row(row: RuleNoise) -> list[Text]:
    size = f"{row.cases:,} × {row.trials}"
    if not (odds := row.odds):
        return [Span(_title(row)), size, "unknown", "", "", "no runs tell"]
    return [
        Span(_title(row)),
        size,
        Span(percent(odds.chance), "bad" if odds.chance > TOLERATED else ""),
        f"{percent(odds.low)} to {percent(odds.high)}",
        "fires already" if odds.smallest_drop is None else f"{points(odds.smallest_drop, False)} points",
        _advice(odds),
    ]


def noise_document(rows: list[RuleNoise]) -> Document:
    document: Document = [Heading(headline(rows))]
    if bases := sorted({(row.agent, row.runs) for row in rows if row.odds}):
        words = "; ".join(f"{count(runs, 'run')} of agent `{agent}`" for agent, runs in bases)
        caught = f"A drop is caught when the rule fires on it {POWER:.0%} of the time."
        document.append(Paragraph(f"From {words}. {caught}", "dim"))
    header = ("rule", "cases × trials", "fires", "95% interval", "catches", "")
    for stage in dict.fromkeys(row.stage for row in rows):
        lines = [_row(row) for row in rows if row.stage == stage]
        document += [Heading(Span(stage)), Table(header, lines, "lrrrrl")]
    complaints = [row.complaint() for row in rows if row.too_noisy]
    if complaints:
        document += [Heading("`verify` fails on these"), Bullets([message for message, _ in complaints])]
    hints = [hint for _, hint in complaints] or [_RECORD] * any(row.odds is None for row in rows)
    return document + [Paragraph([Span("next:", "bold"), f" {hint}"]) for hint in dict.fromkeys(hints)]


def noise_json(rows: list[RuleNoise]) -> dict[str, Any]:
    def figures(odds: Odds | None) -> dict[str, Any]:
        found = odds._asdict() if odds else dict.fromkeys(Odds._fields)
        return {"false_block": found.pop("chance")} | found

    return {
        "summary": headline(rows),
        "rules": [
            {
                "stage": row.stage,
                "step": row.step or None,
                "rule": row.rule["text"],
                "level": row.rule["level"],
            }
            | {"line": row.rule["line"], "judges": row.judges, "cases": row.cases, "trials": row.trials}
            | figures(row.odds)
            | {"runs": row.runs, "recorded_trials": row.recorded_trials, "fails_verify": row.too_noisy}
            for row in rows
        ],
    }
