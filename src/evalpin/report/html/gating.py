"""A run under the gates that it ran under, as far as its record alone can tell."""

from shlex import quote

from evalpin.errors import EvalpinError
from evalpin.gates.applying import judge_record
from evalpin.gates.results import Finding, GateResult
from evalpin.gates.stages import Verdict
from evalpin.git.project import Project
from evalpin.git.worktree import WorkTree
from evalpin.pins.suite import Suite
from evalpin.report.document import Span
from evalpin.report.html.markup import Content, Markup, inline, note, table, tag
from evalpin.runs.store import Run

_SIGNS = {"pass": ("✓", "good"), "warn": ("!", "warn"), "undecided": ("?", "warn"), "block": ("✗", "bad")}


def _verdict(verdict: Verdict) -> Markup:
    sign, tone = _SIGNS[verdict]
    return tag("span", f"{sign} {verdict}", class_=tone)


def _row(step: str, finding: Finding) -> list[Content]:
    level = finding.rule["level"] if finding.rule else ""
    verdict = _verdict(finding.verdict)
    if finding.kind == "baseline" or (level == "show" and finding.verdict == "pass"):
        verdict = tag("span", "no bar" if level == "show" else "not checked", class_="dim")
    condition = tag("span", f"{level} if ", class_="dim") if level in ("block", "warn") else None
    return [verdict, inline(Span(step)), [condition, tag("code", finding.subject)], inline(finding.message)]


def _stage(result: GateResult) -> Content:
    rows = [_row(step, finding) for step, finding in result.every_finding()]
    return [
        tag("h3", inline(Span(f"{result.stage}: ")), _verdict(result.verdict)),
        table(("verdict", "step", "rule", "found"), rows, "nnnl", f"Stage {result.stage}"),
    ]


def gate_results(project: Project, run: Run) -> Content:
    try:
        results = judge_record(Suite(WorkTree(project)), run)
    except EvalpinError as error:
        return note(Span(f"The gates cannot be applied to this run: {error.message}."), "caution")
    if not results:
        gated = run.record["gates"] is not None
        return note("No stage can be judged from this run." if gated else "This run was made without gates.")
    command = (
        f"evalpin gate {quote(results[0].stage) if len(results) == 1 else 'STAGE'} --run {run.record['id']}"
    )
    return [
        map(_stage, results),
        note(f"From the record alone. `{command}` also verifies the files and compares with a baseline."),
    ]
