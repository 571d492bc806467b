"""The changed-cases report."""

from typing import Any

from evalpin.analysis.compare import Changed, Comparison
from evalpin.analysis.confirm import CriticalFailure, critical_cases
from evalpin.analysis.summary import Trouble
from evalpin.git.project import Project
from evalpin.pins.drift import listed
from evalpin.report.compare_rates import rates_document, rates_json
from evalpin.report.counts import count
from evalpin.report.document import Bullets, Document, Heading, Paragraph, Span, Table, Text
from evalpin.report.run import trouble_words
from evalpin.report.words import (
    cautions_between,
    grader_name,
    percent,
    points,
    runs_between,
    share,
)
from evalpin.runs.ledger import Ledger, why_not
from evalpin.runs.record import ERROR, FAIL, OUTCOME_NAMES
from evalpin.runs.scores import Graded, passes, score
from evalpin.runs.store import Run

_FEW = 20
_NOISE = {
    True: "more than re-run noise",
    False: "within re-run noise",
    None: "too few changed trials to tell from noise",
}
_UNPAIRED = {
    "only_in_a": "only in the first run",
    "only_in_b": "only in the second run",
    "edited": "with another input or grading",
    "unscored": "skipped or not scored in one of the runs",
}


class _Why:
    """The grader that failed a case of one run, and its reason where the outputs are on this machine."""

    def __init__(self, project: Project, run: Run) -> None:
        self._cases, self._ledger = run.record["cases"], Ledger(project, run.record["id"])

    def of(self, name: str, grader: str | None) -> Trouble:
        case = self._cases[name]
        outcome = FAIL if grader else ERROR
        trial = (case["graders"][grader] if grader else case["outcomes"]).find(outcome)
        return Trouble(name, outcome, grader, why_not(self._ledger, name, case["digests"][0], trial, grader))

    def failing(self, name: str, result: Graded) -> Trouble:
        crashed = result.outcomes.count(ERROR) > result.outcomes.count(FAIL)
        return self.of(name, None if crashed else next(iter(result.failing()), None))


def headline(result: Comparison) -> str:
    """The answer in one sentence."""
    verdict = "Undecided: " * result.undecided
    if vetoes := [veto.id for veto in result.critical.vetoes]:
        verdict = f"VETO by critical case{'s' * (len(vetoes) > 1)} {listed(vetoes, 5)}: "
    if not (move := result.move):
        return f"{verdict}no case has a score, with the same input and grading, in both runs."
    flips = f"{len(result.fixed):,} fixed, {len(result.broke):,} broke"
    flips += f", {len(result.worse):,} got worse" if result.worse else ""
    return f"{verdict}{percent(move.before)} → {percent(move.after)}; {flips}."


def p_words(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"


def _trials(cases: dict[str, Graded]) -> int:
    return sum(len(case.outcomes) for case in cases.values())


def _evidence(result: Comparison) -> Document:
    move, pairing = result.move, result.pairing
    if not move:
        return []
    basis = f"{count(len(pairing.before), 'paired case')}, {_trials(pairing.before):,} → "
    basis += count(_trials(pairing.after), "trial")
    verdict = f"{_NOISE[move.real]} ({p_words(move.p_value)})" if move.delta else "no net change"
    return [
        Paragraph(
            f"{points(move.delta)} points on {basis}: {verdict}. "
            f"95% interval over cases: {points(move.low)} to {points(move.high)}."
        )
    ]


def _notes(result: Comparison) -> list[str]:
    a, b, pairing = result.a.record, result.b.record, result.pairing
    notes = [*cautions_between(a, b), *result.notes]
    if not pairing.complete:
        notes.append(
            "A run is INCOMPLETE: its missing and ungraded trials are left out, so flips may be too."
        )
    if pairing.omitted:
        names = [grader_name(grader) for grader in pairing.omitted]
        notes.append(
            f"Compared on the graders that both runs asked; left out on some cases: {listed(names)}."
        )
    answered = [
        name
        for name, case in pairing.before.items()
        if case.outcomes.strip(ERROR) and pairing.after[name].outcomes.strip(ERROR)
    ]
    old, new = (
        {grader for name in answered for grader in side[name].graders}
        for side in (pairing.before, pairing.after)
    )
    if one_sided := sorted(map(grader_name, old ^ new)):
        notes.append(
            f"Only one of the runs has verdicts of {listed(one_sided)}, so a flip may be the grader's."
        )
    if a["id"] == b["id"]:
        notes.append("Both sides are the same run.")
    elif a["pins"]["agent"] == b["pins"]["agent"] and b["agent"]["verified"] and result.broke + result.fixed:
        notes.append(
            "The agent's pin did not change: these flips are noise, or a change that it does not cover."
        )
    if lost := sorted(critical_cases(a) - critical_cases(b)):
        notes.append(f"Critical in the first run, but unflagged or absent in the second: {listed(lost)}.")
    return notes


def _marks(row: Changed, kind: str) -> list[Span]:
    marks = [Span("CRITICAL", "bad")] * row.critical + [Span("known failure", "dim")] * row.excused
    if row.flaky:
        marks.append(Span("flaky in recent history", "warn"))
    elif kind == "broke":
        marks.append(Span("new break", "bad"))
    if row.targeted:
        marks.append(Span("targeted", "good" if kind == "fixed" else "bad"))
    elif row.targeted is False and kind == "fixed":
        marks.append(Span("not targeted; verify", "warn"))
    if row.again_after:
        verdict = {True: "confirmed", False: "not confirmed", None: "re-run incomplete"}[row.confirmed]
        before = share(row.again_before.tally) if row.again_before else "not re-run"
        marks.append(Span(f"{verdict}: {before} → {share(row.again_after.tally)}", "bold"))
    return marks


def _rows(
    project: Project, result: Comparison, kind: str, rows: list[Changed]
) -> list[tuple[Changed, Trouble]]:
    why = _Why(project, result.a if kind == "fixed" else result.b)
    return [(row, why.failing(row.id, row.before if kind == "fixed" else row.after)) for row in rows]


def _section(project: Project, result: Comparison, kind: str, title: str, everything: bool) -> Document:
    rows: list[Changed] = getattr(result, kind)
    if not rows:
        return []
    most = len(rows) if everything else max(_FEW, sum(row.critical for row in rows))
    lines: list[list[Text]] = []
    for row, trouble in _rows(project, result, kind, rows[:most]):
        about = result.b.record["cases"][row.id].get("about", "")
        story: list[str | Span] = [Span(f"[{text}] ", style) for text, style in _marks(row, kind)]
        story += [Span(about + " — " * bool(about))]
        story += [Span("was " * (kind == "fixed") + trouble_words(trouble), "dim")]
        lines.append([Span(row.id), f"{share(row.before.tally)} → {share(row.after.tally)}", story])
    counts = {
        "critical": sum(row.critical for row in rows),
        "targeted": sum(bool(row.targeted) for row in rows),
        "flaky": sum(bool(row.flaky) for row in rows),
    }
    among = ", ".join(f"{number:,} {mark}" for mark, number in counts.items() if number)
    document: Document = [
        Heading(f"{title}: {count(len(rows), 'case')}" + f" ({among})" * bool(among)),
        Table(("case", "trials passed", "about, and the grader that failed"), lines, "lll", headed=False),
    ]
    if len(rows) > most:
        document.append(Paragraph(f"And {len(rows) - most:,} more; `--all` lists them.", "dim"))
    return document


def _critical_line(why: _Why, failure: CriticalFailure) -> Text:
    line: list[str | Span] = [
        Span(failure.verdict.upper(), "bad" if failure.verdict == "veto" else "warn"),
        Span(f" case {failure.id} failed {failure.failed} of {count(failure.trials, 'trial')}"),
    ]
    line += [f" ({failure.note})"] * bool(failure.note)
    return [*line, Span(" — " + trouble_words(why.of(failure.id, failure.grader)), "dim")]


def _unfixed(result: Comparison) -> list[str]:
    after = result.pairing.after
    return [name for name in sorted(result.targeted or ()) if name in after and not passes(after[name].tally)]


def compare_document(project: Project, result: Comparison, everything: bool = False) -> Document:
    a, b = result.a.record, result.b.record
    document: Document = [
        Heading([Span(headline(result))]),
        Paragraph(runs_between(a, b), "dim"),
        *_evidence(result),
        *(Paragraph(note, "warn") for note in _notes(result)),
    ]
    found = result.critical
    if failures := found.vetoes + found.undecided + found.warnings:
        why = _Why(project, result.b)
        document += [
            Heading("Critical cases that failed"),
            Bullets([_critical_line(why, failure) for failure in failures]),
        ]
    for kind, title in (("broke", "BROKE"), ("fixed", "FIXED"), ("worse", "WORSE without flipping")):
        document += _section(project, result, kind, title, everything)

    def named(names: list[str]) -> Span:
        return Span(listed(names, len(names) if everything else 10))

    if unfixed := _unfixed(result):
        document.append(Paragraph(["Targeted and failing: ", named(unfixed)]))
    if left_out := {kind: names for kind, names in result.pairing.unpaired.items() if names}:
        items: list[Text] = [
            [f"{len(ids):,} {_UNPAIRED[kind]}: ", named(ids)] for kind, ids in left_out.items()
        ]
        document += [Heading("Not paired, and left out of the figures"), Bullets(items)]
    return document + rates_document(result, everything)


def _outcomes(result: Graded | None) -> dict[str, Any] | None:
    if result is None:
        return None
    passed, trials = result.tally
    return {"passed": passed, "trials": trials, "outcomes": [OUTCOME_NAMES[each] for each in result.outcomes]}


def _changed_json(project: Project, result: Comparison, kind: str) -> list[dict[str, Any]]:
    return [
        {
            "id": row.id,
            "about": result.b.record["cases"][row.id].get("about", ""),
            "before": _outcomes(row.before),
            "after": _outcomes(row.after),
            "grader": trouble.grader,
            "reason": trouble.reason,
            "marks": [mark.text for mark in _marks(row, kind)],
            "critical": row.critical,
            "known_failure": row.excused,
            "flaky": bool(row.flaky),
            "targeted": row.targeted,
            "confirmed": row.confirmed,
            "rerun": row.again_after
            and {"before": _outcomes(row.again_before), "after": _outcomes(row.again_after)},
        }
        for row, trouble in _rows(project, result, kind, getattr(result, kind))
    ]


def compare_json(project: Project, result: Comparison) -> dict[str, Any]:
    move, pairing, found = result.move, result.pairing, result.critical
    return {
        "summary": headline(result),
        **(
            move._asdict()
            if move
            else dict.fromkeys(("before", "after", "delta", "low", "high", "p_value", "real"))
        ),
        "paired": len(pairing.before),
        "trials": {"before": _trials(pairing.before), "after": _trials(pairing.after)},
        "veto": result.veto,
        "undecided": result.undecided,
        "critical": [each._asdict() for each in found.vetoes + found.undecided + found.warnings],
        **{kind: _changed_json(project, result, kind) for kind in ("broke", "fixed", "worse")},
        "targeted_failing": _unfixed(result),
        "unpaired": pairing.unpaired,
        **rates_json(result),
        "runs": [
            {
                "path": run.path.as_posix(),
                "name": run.record["name"],
                "pins": run.record["pins"],
                "labels": run.record["labels"],
                "score": score(run.record),
            }
            for run in (result.a, result.b)
        ],
        "notes": _notes(result),
    }
