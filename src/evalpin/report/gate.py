"""A gate's verdict, and what it rests on."""

from typing import Any

from evalpin.analysis.summary import Trouble
from evalpin.gates.results import Applied, Changed, Finding, GateResult
from evalpin.gates.stages import VERDICTS, Verdict
from evalpin.git.project import Project
from evalpin.pins.drift import listed
from evalpin.report.counts import count
from evalpin.report.document import Bullets, Document, Heading, Paragraph, Span, Style, Table, Text
from evalpin.report.pins import alterations_document, alterations_json
from evalpin.report.run import trouble_words
from evalpin.report.words import cautions, percent, run_labels, share
from evalpin.runs.ledger import Ledger, why_not
from evalpin.runs.record import ERROR, FAIL, MISSING, SKIP, UNGRADED
from evalpin.runs.scores import score, tally

_STYLES: dict[Verdict, Style] = {"pass": "good", "warn": "warn", "undecided": "warn", "block": "bad"}
_FEW = 10


class Evidence:
    """What a finding's cases did, as far as the run's outputs are on this machine."""

    def __init__(self, project: Project, result: GateResult) -> None:
        stages = [each for each in (result.applied, result.nightly) if each]
        records = [record for each in stages for record in (each.held, each.run.record) if record]
        self._sources = [(record["cases"], Ledger(project, record["id"])) for record in records]

    def of(self, name: str, grader: str | None) -> tuple[str, str, str]:
        """A case's passing trials, what it is about, and why it did not pass."""
        found = [(cases[name], ledger) for cases, ledger in self._sources if name in cases]
        for case, ledger in found:
            letters = case["graders"].get(grader, "") if grader else case["outcomes"]
            outcome = next(
                (each for each in ((FAIL,) if grader else (ERROR, UNGRADED, MISSING)) if each in letters),
                None,
            )
            if outcome:
                trial = letters.index(outcome)
                if outcome == UNGRADED:
                    grader = next((g for g, own in case["graders"].items() if own[trial] == UNGRADED), None)
                reason = why_not(ledger, name, case["digests"][0], trial, grader)
                why = trouble_words(Trouble(name, outcome, grader, reason))
                return share(tally(letters)), case.get("about", ""), why
        return "", found[0][0].get("about", "") if found else "", "not run in full"


def label(finding: Finding) -> str:
    """What a finding is about."""
    if not (rule := finding.rule):
        return finding.subject
    return rule["text"] if rule["level"] == "show" else f"{rule['level']}_if {rule['text']}"


def in_trouble(result: GateResult) -> list[tuple[str, Finding]]:
    """The findings that are no pass, the gravest first."""
    found = [(step, finding) for step, finding in result.every_finding() if finding.verdict != "pass"]
    return sorted(found, key=lambda item: -VERDICTS.index(item[1].verdict))


def headline(result: GateResult) -> str:
    """The verdict in one sentence."""
    start = f"{result.verdict.upper()} {result.stage}"
    if not (found := in_trouble(result)):
        return f"{start}: nothing blocks or warns."
    step, first = found[0]
    about = f"`{first.subject}` in step `{step}`: " if step else ""
    others = sum(finding.verdict == first.verdict and not _repeats(finding) for _, finding in found[1:])
    return f"{start}: {about}{first.message}" + f" (and {others:,} more)" * bool(others) + "."


def _repeats(finding: Finding) -> bool:
    return bool(finding.rule and finding.rule["kind"] == "any_critical_case_fails")


def _about_run(project: Project, applied: Applied) -> Document:
    record = applied.run.record
    trials = sum(len(case["outcomes"]) for case in record["cases"].values())
    size = f"{count(len(record['cases']), 'case')}, {count(trials, 'trial')}"
    line: Text = [
        f"Run `{record['name']}`: {run_labels(record)}; {size}; ",
        Span(project.show(applied.run.path)),
    ]
    # A stage asks only what its rules count, and each rule says whether it got that.
    notes = [note for note in cautions(record) if not note.startswith(("PARTIAL", "UNLOCKED"))]
    if skipped := [name for name, case in record["cases"].items() if not case["outcomes"].strip(SKIP)]:
        notes.append(f"Skipped, and left out of every rule: {listed(skipped, 5)}.")
    return [Paragraph(line, "dim"), *(Paragraph(note, "warn") for note in notes)]


def _table(result: GateResult) -> Table:
    rows: list[list[Text]] = []
    for step, finding in result.every_finding():
        shown = finding.verdict == "pass" and finding.rule and finding.rule["level"] == "show"
        word = "" if shown else finding.verdict if finding.verdict == "pass" else finding.verdict.upper()
        rows.append([Span(word, _STYLES[finding.verdict]), Span(step), Span(label(finding)), finding.message])
    return Table(("verdict", "step", "rule", "found"), rows, "llll", headed=False)


def _cases(project: Project, result: GateResult, everything: bool) -> Document:
    evidence = Evidence(project, result)
    document: Document = []
    groups: dict[str, dict[str, str | None]] = {}
    for step, finding in in_trouble(result):
        title = "Critical cases" if finding.kind == "veto" else f"{step}: " * bool(step) + finding.subject
        groups.setdefault(title, {}).update(finding.cases or {})
    for title, cases in groups.items():
        shown = list(cases)[: None if everything else _FEW]
        rows: list[list[Text]] = []
        for name in shown:
            passed, about, why = evidence.of(name, cases[name])
            rows.append([Span(name), passed, [Span(about + " — " * bool(about)), Span(why, "dim")]])
        if rows:
            header = ("case", "trials passed", "about, and the grader that failed")
            document += [Heading(Span(title)), Table(header, rows, "lll", headed=False)]
        if len(cases) > len(shown):
            document.append(Paragraph(f"And {len(cases) - len(shown):,} more; `--all` lists them.", "dim"))
    return document


def changed_document(project: Project, changed: Changed, everything: bool = True) -> Document:
    """The changed-cases report. Without a baseline it lists what fails."""
    if changed.comparison:
        from evalpin.report.compare import compare_document

        return compare_document(project, changed.comparison, everything)
    from evalpin.analysis.summary import summarise
    from evalpin.report.run import run_document

    value = score(changed.run.record)
    return [
        Heading(f"Not compared: {'no score' if value is None else percent(value)} with no baseline."),
        Paragraph(changed.why_not[0].upper() + changed.why_not[1:] + ".", "warn"),
        *run_document(project, summarise(changed.run), everything),
    ]


def _reports(project: Project, result: GateResult, everything: bool) -> Document:
    document: Document = []
    for step, changed in result.reports:
        if step["artifact"]:
            flips = ""
            if found := changed.comparison:
                flips = f" ({len(found.fixed):,} fixed, {len(found.broke):,} broke since `{changed.against}`)"
            document.append(Paragraph([f"Changed cases{flips}: ", Span(step["artifact"])]))
        elif changed.comparison:
            document += changed_document(project, changed, everything)
    return document


def gate_document(project: Project, result: GateResult, everything: bool = False) -> Document:
    document: Document = [Heading(headline(result))]
    for applied in filter(None, (result.applied, result.nightly)):
        document += _about_run(project, applied)
    if not result.gates_from.endswith("gates.yml"):
        document.append(Paragraph(f"Applied: {result.gates_from}.", "dim"))
    document += [*(Paragraph(note, "warn") for note in result.notes), _table(result)]
    document += _cases(project, result, everything)
    document += alterations_document(result.altered, everything) + _reports(project, result, everything)
    if result.attribution:
        from evalpin.report.attribution import attribution_document

        document.append(Paragraph("The change touches both agent and suite. What moved the score:", "bold"))
        document += attribution_document(result.attribution, everything)
    if result.alerts:
        lines: list[Text] = [
            [
                "Alert for ",
                Span(each.owner),
                f" NOT SENT: {each.failure}" if each.failure else f" sent by {each.channel}",
            ]
            for each in result.alerts
        ]
        document.append(Bullets(lines))
    hints: dict[tuple[str, str], str] = {}
    for _, finding in in_trouble(result):
        if finding.hint and finding.hint not in hints.values():
            hints.setdefault((finding.verdict, "" if finding.kind == "veto" else finding.hint), finding.hint)
    return document + [Paragraph([Span("next:", "bold"), f" {hint}"]) for hint in hints.values()]


def _finding_json(finding: Finding) -> dict[str, Any]:
    rule, reading = finding.rule, finding.reading
    return {
        "kind": finding.kind,
        "subject": finding.subject,
        "verdict": finding.verdict,
        "message": finding.message,
        "hint": finding.hint or None,
        "cases": list(finding.cases or ()),
        "level": rule and rule["level"],
        "line": rule and rule["line"],
        "bar": rule["bar"] if rule and rule["bar"] else None,
        "value": reading and reading.value,
        "counted": reading and reading.cases,
    }


def _run_json(project: Project, applied: Applied | None) -> dict[str, Any] | None:
    if applied is None:
        return None
    record = applied.run.record
    return {"path": project.show(applied.run.path), "score": score(record)} | {
        key: dict(record)[key] for key in ("id", "name", "pins", "labels")
    }


def gate_json(project: Project, result: GateResult) -> dict[str, Any]:
    applied, attribution = result.applied, None
    if result.attribution:
        from evalpin.report.attribution import attribution_json

        attribution = attribution_json(result.attribution)
    general = [finding for step, finding in result.every_finding() if not step]
    return {
        "verdict": result.verdict,
        "stage": result.stage,
        "summary": headline(result),
        "gates": result.gates_from,
        "run": _run_json(project, applied),
        "nightly": _run_json(project, result.nightly),
        "vetoes": [
            name
            for each in general
            if (each.kind, each.verdict) == ("veto", "block")
            for name in each.cases or ()
        ],
        "findings": list(map(_finding_json, general)),
        "steps": {
            step.step["name"]: {
                "verdict": step.verdict,
                "complete": step.complete,
                "rules": list(map(_finding_json, step.findings)),
            }
            for step in (applied.steps if applied else ())
        },
        "reports": [
            {"step": step["name"], "path": step["artifact"], "against": changed.against or None}
            | {
                kind: changed.comparison and [row.id for row in getattr(changed.comparison, kind)]
                for kind in ("fixed", "broke")
            }
            for step, changed in result.reports
        ],
        "alterations": alterations_json(result.altered),
        "attribution": attribution,
        "alerts": [alert._asdict() for alert in result.alerts],
        "notes": result.notes
        + [note for each in (applied, result.nightly) if each for note in cautions(each.run.record)],
    }
