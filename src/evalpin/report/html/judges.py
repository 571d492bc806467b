"""How far a run's judges could be trusted."""

from evalpin.report.document import Span
from evalpin.report.html.markup import Content, inline, note, table, tag
from evalpin.report.words import percent
from evalpin.runs.record import Record
from evalpin.stats.agreement import Confusion, kappa
from evalpin.stats.rates import wilson


def _agreement(right: int, total: int) -> Content:
    if not total:
        return "unknown"
    interval = " to ".join(map(percent, wilson(right, total)))
    return [f"{percent(right / total)} ({right:,}/{total:,})", tag("small", interval, class_="dim")]


def judge_table(record: Record) -> Content:
    rows: list[list[Content]] = []
    for name, judge in record["judges"].items():
        label, standing = inline(Span(record["labels"]["judges"].get(name, name))), judge.get("calibration")
        if judge["deterministic"] or not standing:
            words = "deterministic: needs none" if judge["deterministic"] else "not recorded"
            rows.append([label, tag("span", words, class_="dim"), "", "", ""])
            continue
        good = standing["state"] == "calibrated"
        state = tag("span", "✓ " if good else "! ", standing["state"], class_="good" if good else "warn")
        counts = tp, fn, fp, tn = Confusion(
            standing.get("tp", 0), standing.get("fn", 0), standing.get("fp", 0), standing.get("tn", 0)
        )
        agreement = kappa(counts) if sum(counts) else None
        beyond_chance = "unknown" if agreement is None else f"{agreement:.2f}"
        rows.append([label, state, _agreement(tp, tp + fn), _agreement(tn, tn + fp), beyond_chance])
    if not rows:
        return note("This run's suite has no judge.")
    header = ("judge", "calibration", "passes good answers (TPR)", "fails bad answers (TNR)", "kappa")
    return [
        table(header, rows, "nnrrr", "Judges"),
        note("Against each judge's labels when the run was made, with 95% intervals."),
    ]
