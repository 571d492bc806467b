"""A gate's findings as JUnit XML: a suite a step, a test a rule."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from evalpin.gates.results import Finding, GateResult
from evalpin.git.project import Project
from evalpin.report.document import printable
from evalpin.report.gate import Evidence, label

_MOST_CASES = 200
_TAGS = {"block": "failure", "undecided": "error"}


def _details(finding: Finding, evidence: Evidence) -> str:
    cases = list((finding.cases or {}).items())
    lines = [finding.message]
    for name, grader in cases[:_MOST_CASES]:
        passed, about, why = evidence.of(name, grader)
        lines.append(f"case {name} {passed} {about}: {why}")
    lines += [f"and {len(cases) - _MOST_CASES:,} more"] * (len(cases) > _MOST_CASES)
    lines += [f"next: {finding.hint}"] * bool(finding.hint and finding.verdict != "pass")
    # XML 1.0 cannot hold control characters, even escaped. GitLab and Jenkins attach the file that `[[...]]` names.
    return "\n".join(map(printable, lines)).replace("[[ATTACHMENT|", "[ [ATTACHMENT|")


def to_junit(project: Project, result: GateResult) -> bytes:
    """A block is a failure, undecided is an error, and a warning passes with its text as output."""
    root, evidence = (
        Element("testsuites", name=printable(f"evalpin gate {result.stage}")),
        Evidence(project, result),
    )
    suites: dict[str, Element] = {}
    taken: dict[tuple[str, str], int] = {}
    for step, finding in result.every_finding():
        group = printable(f"{result.stage}.{step}" if step else result.stage)
        if group not in suites:
            suites[group] = SubElement(root, "testsuite", name=group)
        name = label(finding) + (
            f" {next(iter(finding.cases))}" if finding.kind == "veto" and finding.cases else ""
        )
        # GitLab drops all but one of the tests that share a name.
        seen = taken[group, name] = taken.get((group, name), 0) + 1
        test = SubElement(
            suites[group], "testcase", classname=group, name=printable(name) + f" #{seen}" * (seen > 1)
        )
        if tag := _TAGS.get(finding.verdict):
            detail = SubElement(test, tag, type=finding.verdict, message=printable(finding.message))
            detail.text = _details(finding, evidence)
        else:
            SubElement(test, "system-out").text = f"{finding.verdict}: {_details(finding, evidence)}"
    for element in (root, *suites.values()):
        for attribute, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            element.set(attribute, str(sum(1 for _ in element.iter(tag))))
    indent(root)
    return bytes(tostring(root, "utf-8", xml_declaration=True)) + b"\n"
