"""JUnit XML, from pytest and other test runners."""

import re
from typing import BinaryIO
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from evalpin.errors import EvalpinError
from evalpin.files.text import MAX_DEPTH
from evalpin.runs.importers.identity import Row, number_trials
from evalpin.runs.importers.junit_names import Test, name_cases
from evalpin.runs.importers.limits import MAX_ELEMENT, MAX_ROWS, check_count
from evalpin.runs.importers.results import Grade, Options, Outcome, Results, Trial
from evalpin.runs.importers.values import moment, number, quoted, total
from evalpin.runs.importers.verdicts import Thresholds

_WORST_FIRST: tuple[Outcome, ...] = ("error", "ungraded", "fail", "pass", "skip")
_RAISED = re.compile(r"([A-Za-z_][\w.$]*)(?::|\n|\Z)")
_RAISED_AT = re.compile(r":\d+: ([A-Za-z_]\w*)\Z")
_CRASH = re.compile(r"\w(Error|Exception|Timeout)\Z")
_ASSERTION = re.compile(r"(?i:assert)|ComparisonFailure|Expectation|MultipleFailures|(\A|\.)Failed\Z")


class _Chunks:
    """Expat before 2.6 scans an unfinished tag again for each chunk, so chunks are large and tags bounded."""

    def __init__(self, file: BinaryIO, path: str) -> None:
        self.file, self.path, self.since_element = file, path, 0

    def read(self, size: int = 0) -> bytes:
        check_count(self.since_element, MAX_ELEMENT, "bytes in one XML element", self.path)
        chunk = self.file.read(1 << 20)
        self.since_element += len(chunk)
        return chunk


def read_xml(file: BinaryIO, path: str, options: Options, bars: Thresholds) -> Results:
    results = Results("junit", [])
    try:
        tests = _tests(file, path, results)
    except DefusedXmlException:
        raise EvalpinError(
            f"{path}: the XML has a DOCTYPE, whose entities are never expanded", hint="remove its <!DOCTYPE>"
        ) from None
    except (ParseError, LookupError) as error:
        raise EvalpinError(f"{path}: not valid XML: {error}", hint="write the file again") from None
    by_function: dict[str, list[Row]] = {}
    for test in name_cases(tests, options, path, results.left_out):
        by_function.setdefault(test.function, []).append(test.row)
    # Two test functions on one case are two graders of it, not two trials.
    parts: dict[tuple[str, int], dict[str, Trial]] = {}
    for function, rows in by_function.items():
        number_trials(rows)
        for row in rows:
            parts.setdefault((row.result.case, row.result.trial), {})[function] = row.result
    results.trials = [join_functions(each) for each in parts.values()]
    return results


def _tests(file: BinaryIO, path: str, results: Results) -> list[Test]:
    tests: list[Test] = []
    seen: dict[tuple[str, str], Row] = {}
    parents: list[Element] = []
    pytest, inside, children = False, 0, 0
    chunks = _Chunks(file, path)
    for event, element in iterparse(chunks, ("start", "end"), forbid_dtd=True):
        chunks.since_element = 0
        if event == "start":
            if not parents and element.tag not in ("testsuites", "testsuite"):
                raise EvalpinError(
                    f"{path}: this XML starts with {quoted(element.tag)}, so it is no JUnit report",
                    hint="write one with `pytest --junitxml FILE`",
                )
            parents.append(element)
            inside += element.tag == "testcase"
            children = children + 1 if inside else 0
            check_count(len(parents), MAX_DEPTH, "nested elements", path)
            check_count(children, 100_000, "elements in one test case", path)
            if element.tag == "testsuite":
                pytest, seen = element.get("name") == "pytest", {}
                times = (results.created, moment(element.get("timestamp")))
                results.created = min(filter(None, times), default=None)
            continue
        parents.pop()
        if element.tag == "testcase":
            inside, children = inside - 1, 0
            _add(element, tests, seen, pytest, path, results)
        if parents and not inside:
            del parents[-1][:]
    return tests


def _add(
    element: Element,
    tests: list[Test],
    seen: dict[tuple[str, str], Row],
    pytest: bool,
    path: str,
    results: Results,
) -> None:
    group, name = element.get("classname", ""), element.get("name", "")
    trial, where = _trial(element, pytest), f"{path} (test {quoted(name)})"
    # An interrupted pytest leaves a nameless element, and a module that does not load leaves one in its name.
    if not name or (pytest and trial.error in ("collection failure", "internal error")):
        results.aborted = True
        results.left_out.append(f"{where}: {trial.error or 'interrupted'}")
        return
    if (group, name) in seen:
        if (trial.error or "").startswith("failed on teardown"):
            return
        if pytest:
            raise EvalpinError(
                f"{where}: the test is listed twice; a retried failure is written like a pass",
                hint="turn retries off, and repeat cases with a parameter or pytest-repeat",
            )
    row = seen[group, name] = Row(where, trial, name)
    tests.append(Test(row, group))
    check_count(len(tests), MAX_ROWS, "test cases", path)


def _trial(element: Element, pytest: bool) -> Trial:
    trial = Trial(outcome="skip" if element.get("status") in ("notrun", "disabled", "skipped") else "pass")
    for tag in ("failure", "error", "skipped"):
        if (child := element.find(tag)) is not None:
            trial.error = child.get("message") or (child.text or "").strip() or None
            trial.outcome = _outcome(child, trial.error or "", pytest)
            break
    if (properties := element.find("properties")) is not None:
        trial.output = next((each.get("value") for each in properties if each.get("name") == "output"), None)
    try:
        trial.latency = number(float(element.get("time", "")))
    except ValueError:
        trial.latency = None
    return trial


def _outcome(child: Element, message: str, pytest: bool) -> Outcome:
    kind = child.get("type", "")
    if child.tag == "skipped":
        return "fail" if kind == "pytest.xfail" and "[NOTRUN]" not in message else "skip"
    if child.tag == "error":
        return "error"
    if (outcome := failed_assertion(message)) != "fail":
        return outcome
    # pytest writes any exception as a <failure>, and names it only in the message and the traceback.
    traced = _RAISED_AT.search((child.text or "").rstrip()[-200:])
    found = traced or _RAISED.match(message)
    raised = kind or (found[1] if found else "")
    if not raised or message.startswith("assert ") or _ASSERTION.search(raised):
        return "fail"
    return "error" if pytest or traced or _CRASH.search(raised) else "fail"


def failed_assertion(message: str) -> Outcome:
    if message.startswith("Failed: Timeout"):
        return "error"
    # DeepEval's words for a metric that raised.
    return (
        "ungraded"
        if message.startswith("AssertionError: Metrics: ") and "(score: None," in message
        else "fail"
    )


def join_functions(parts: dict[str, Trial]) -> Trial:
    """One trial from what each test function made of it."""
    trial = min(parts.values(), key=lambda part: _WORST_FIRST.index(part.outcome))
    trial.graders = {
        function: Grade(part.outcome, part.error)
        for function, part in parts.items()
        if part.outcome not in ("error", "skip")
    }
    if len(parts) > 1:
        trial.latency = total(part.latency for part in parts.values())
    if trial.outcome == "fail":
        trial.error = None
    return trial
