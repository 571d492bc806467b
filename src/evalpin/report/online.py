"""The result of an online experiment."""

from collections.abc import Callable

from evalpin.analysis.compare import Comparison
from evalpin.analysis.online import ArmFigures, Contrast, OnlineResult
from evalpin.analysis.online_arms import direction
from evalpin.report.compare import p_words
from evalpin.report.counts import count
from evalpin.report.document import Bullets, Document, Heading, Paragraph, Span, Table, Text
from evalpin.report.words import cautions_between, labels_between, percent, points

_VERDICTS = {"won": "The candidate won online", "lost": "The candidate lost online", "undecided": "Undecided"}


def _row(
    name: str, found: Contrast, level: Callable[[float], str], change: Callable[[float], str]
) -> list[Text]:
    low, high, p_value = found["low"], found["high"], found["p_value"]
    return [
        Span(name),
        *(
            f"{level(mean)} of {size:,}"
            for mean, size in zip((found["control"], found["candidate"]), found["sizes"], strict=True)
        ),
        change(found["delta"]),
        "unknown" if low is None or high is None else f"{change(low)} to {change(high)}",
        "too little variation to test" if p_value is None else p_words(p_value),
    ]


def _arm(name: str, arm: ArmFigures) -> str:
    text = f"{name}: {arm['passed']:,} of {count(arm['judged'], 'judged row')} passed"
    text += f", from {count(arm['users'], 'user')} who each count once" if arm["users"] else ""
    return text + (f"; {arm['unjudged']:,} without a verdict are left out" if arm["unjudged"] else "")


def online_document(result: OnlineResult, offline: Comparison, path: str) -> Document:
    a, b, metric = offline.a.record, offline.b.record, result["metric"]
    rows = [_row("judged rate", result["judged"], percent, points)]
    warnings = cautions_between(a, b)
    if metric:
        rows.append(_row(metric["name"], metric, "{:.4g}".format, "{:+.3g}".format))
        if result["verdict"] == "won" and direction(metric, metric["lower_is_better"]) < 0:
            warnings.append("The user metric got worse by more than noise; it only breaks ties.")
    return [
        Heading([Span(f"{_VERDICTS[result['verdict']]}: {result['reason']}.")]),
        Paragraph(f"{labels_between(a, b)}; offline {points(result['offline']['delta'])} points", "dim"),
        Table(("", "control", "candidate", "difference", "95% interval", ""), rows, "lrrrrl"),
        Bullets([_arm("control", result["control"]), _arm("candidate", result["candidate"])]),
        *(Paragraph(text, "warn") for text in warnings),
        Paragraph(
            [
                Span(
                    f"Commit {path} for the release gate."
                    if result["verdict"] == "won"
                    else f"Wrote {path}; only a win clears a release.",
                    "dim",
                )
            ]
        ),
    ]
