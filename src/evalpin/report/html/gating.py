"""A run under the gates that it ran under, as far as its record alone can tell."""

from shlex import quote
from typing import Any

from evalpin.errors import EvalpinError
from evalpin.gates.applying import Application
from evalpin.gates.bar import remembered_bar, terms_of, weakening_findings
from evalpin.gates.results import Finding
from evalpin.gates.stages import NEED_A_BASELINE, Stage, Verdict, stage_key, worst
from evalpin.git.project import Project
from evalpin.git.worktree import WorkTree
from evalpin.pins.suite import Suite
from evalpin.report.document import Span
from evalpin.report.html.markup import Content, Markup, inline, note, table, tag
from evalpin.runs.store import Run

_SIGNS = {"pass": ("✓", "good"), "warn": ("!", "warn"), "undecided": ("?", "warn"), "block": ("✗", "bad")}
# Without controls a veto that needs a re-run stays undecided.
_NO_CALLS: Any = None


def _verdict(verdict: Verdict) -> Markup:
    sign, tone = _SIGNS[verdict]
    return tag("span", f"{sign} {verdict}", class_=tone)


def _findings(project: Project, run: Run, name: str) -> list[tuple[str, Finding]]:
    """Each with its step's name. A rule that needs a baseline would need calls, so it is left open."""
    suite = Suite(WorkTree(project))
    terms = terms_of(suite, name, None, run.record)
    stage: Stage = terms.bar.gates[stage_key(name)].copy()
    left_open = [
        (step["name"], Finding("baseline", rule["text"], "undecided", "it needs a baseline, and calls"))
        for step in stage["steps"]
        for rule in step["rules"]
        if rule["kind"] in NEED_A_BASELINE
    ]
    stage["steps"] = [
        {**step, "rules": [rule for rule in step["rules"] if rule["kind"] not in NEED_A_BASELINE]}
        for step in stage["steps"]
    ]
    applied = Application(suite, stage, terms, run, _NO_CALLS).apply(reports=False)
    found = [("", finding) for finding in [*applied.findings, *weakening_findings(terms)]]
    return found + [(step.step["name"], each) for step in applied.steps for each in step.findings] + left_open


def _stage(project: Project, run: Run, name: str) -> Content:
    try:
        findings = _findings(project, run, name)
    except EvalpinError as error:
        return [
            tag("h3", inline(Span(name))),
            note(f"It cannot be applied to this run: {error.message}.", "caution"),
        ]
    rows = [
        [_verdict(each.verdict), inline(Span(step)), tag("code", each.subject), inline(each.message)]
        for step, each in findings
    ]
    verdict = worst(*(finding.verdict for _, finding in findings))
    return [
        tag("h3", inline(Span(f"{name}: ")), _verdict(verdict)),
        table(("verdict", "step", "rule", "found"), rows, "nnnl", f"Stage {name}"),
    ]


def gate_results(project: Project, run: Run) -> Content:
    try:
        bar = remembered_bar(run.record)
    except EvalpinError as error:
        return note(Span(error.message), "caution")
    own = run.record["selection"].get("stage")
    names = [
        stage["name"]
        for key, stage in (bar.gates if bar else {}).items()
        if stage["steps"] and own in (None, key)
    ]
    if not names:
        return note("This run was made under no gate that has steps.")
    command = f"evalpin gate {quote(names[0]) if len(names) == 1 else 'STAGE'} --run {run.record['id']}"
    return [
        (_stage(project, run, name) for name in names),
        note(
            f"From the record alone. `{command}` also verifies the files and makes the calls that a rule needs."
        ),
    ]
