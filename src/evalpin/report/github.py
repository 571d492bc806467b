"""A gate's findings for GitHub Actions: annotations and the step summary."""

from evalpin.gates.results import Finding, GateResult
from evalpin.gates.stages import GATES
from evalpin.git.project import Project
from evalpin.git.worktree import WorkTree
from evalpin.pins.suite import Suite
from evalpin.report.document import Document, Paragraph, printable
from evalpin.report.gate import Evidence, changed_document, gate_document, in_trouble, label
from evalpin.report.markdown import to_markdown
from evalpin.report.terminal import defuse
from evalpin.suite.cases import case_place

# GitHub shows ten annotations of a level for a step, and drops a summary of over 1 MiB.
_PER_LEVEL, _SUMMARY_BYTES = 10, 1_000_000


def _data(text: str) -> str:
    return defuse(printable(text)).replace("%", "%25")


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")


def _place(suite: Suite, finding: Finding) -> tuple[str, str]:
    if finding.kind == "veto" and (case := suite.cases.get(next(iter(finding.cases or ()), ""))):
        path, _, line = case_place(suite.layout, case.path, case.where).rpartition(":")
        return path, line
    return (GATES, str(finding.rule["line"])) if finding.rule else ("", "")


def annotations(project: Project, result: GateResult) -> list[str]:
    """Workflow commands, a line each, at the case or the rule that they are about."""
    suite, evidence = Suite(WorkTree(project)), Evidence(project, result)
    lines: dict[str, list[str]] = {"error": [], "warning": []}
    for step, finding in in_trouble(result):
        level = "warning" if finding.verdict == "warn" else "error"
        if len(lines[level]) == _PER_LEVEL:
            continue
        path, line = _place(suite, finding)
        place = f"file={_property(project.prefix + path)},line={line}," if path else ""
        title = " ".join(filter(None, (f"evalpin {finding.verdict}:", step, label(finding))))
        cases = list((finding.cases or {}).items())[:3]
        text = [finding.message, *(f"{name}: {evidence.of(name, grader)[2]}" for name, grader in cases)]
        text += [f"next: {finding.hint}"] * bool(finding.hint)
        lines[level].append(f"::{level} {place}title={_property(title)}::{'%0A'.join(map(_data, text))}")
    return lines["error"] + lines["warning"]


def step_summary(project: Project, result: GateResult) -> bytes:
    """The report, then the changed cases that went to files, as far as there is room."""
    document: Document = gate_document(project, result)
    for step, changed in result.reports:
        document += changed_document(project, changed, False) if step["artifact"] else []
    parts, size = [], 0
    for block in document:
        part = to_markdown([block]).encode(errors="replace")
        size += len(part) + 1
        if size > _SUMMARY_BYTES:
            parts.append(to_markdown([Paragraph("The rest is in the step's log.")]).encode())
            break
        parts.append(part)
    return b"\n" + b"\n".join(parts)
