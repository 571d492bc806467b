"""`pytest --evalpin`: the session's tests as a pinned run.

Under xdist, tests run in workers and only their reports reach the process that records, so each report carries
its own outcome.
"""

from collections.abc import Generator
from typing import Any

import pytest

from evalpin.adopt.pytest_cases import assign_cases, function_of
from evalpin.analysis.imported import record_results
from evalpin.errors import EvalpinError
from evalpin.git.project import open_project
from evalpin.git.worktree import WorkTree
from evalpin.pins.agent import AgentCode
from evalpin.pins.suite import Suite
from evalpin.runs.importers import Outcome, Results, Trial
from evalpin.runs.importers.junit import failed_assertion, join_functions
from evalpin.runs.scores import is_complete, score


def _in_words(error: EvalpinError) -> str:
    return f"evalpin: {error.message}" + (f"\nhint: {error.hint}" if error.hint else "")


class Recorder:
    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        try:
            self.tree = WorkTree(open_project(config.invocation_params.dir))
            self.code = AgentCode(Suite(self.tree))
            # Pinned before any test runs.
            _ = self.code.code, self.code.suite.cases
        except EvalpinError as error:
            raise pytest.UsageError(_in_words(error)) from None
        self.cases: dict[pytest.Item, tuple[str, int]] = {}
        self.fault: list[str | None] | None = None
        self.trials: dict[tuple[str, int], dict[str, Trial]] = {}
        self.broken = False
        self.message = ""

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        try:
            self.cases = assign_cases(session.items, self.code.suite)
        except EvalpinError as error:
            if not hasattr(self.config, "workerinput"):
                self.message = _in_words(error)
                raise pytest.UsageError(self.message) from None
            # xdist takes a worker's error for a crash and drops its text.
            self.fault = [error.message, error.hint]

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self.broken |= report.failed

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if self.fault:
            vars(report)["evalpin"] = {"fault": self.fault}
        elif item in self.cases and (call.when == "call" or (call.when == "setup" and not report.passed)):
            output = dict(item.user_properties).get("output")
            vars(report)["evalpin"] = {
                "trial": list(self.cases[item]),
                "function": function_of(item),
                "outcome": _outcome(report, call),
                "error": call.excinfo.exconly() if call.excinfo else None,
                "output": None if output is None else str(output),
            }
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        told: dict[str, Any] = getattr(report, "evalpin", {})
        self.fault = told.get("fault", self.fault)
        # Subtests report before their test, and one that did not fail says nothing of the others.
        subtest = type(report).__name__.lower() == "subtestreport"
        if "trial" in told and not (subtest and told["outcome"] in ("pass", "skip")):
            case, number = told["trial"]
            trial = Trial(
                case, number, told["outcome"], {}, told["error"], told["output"], None, report.duration
            )
            # The first attempt counts: a plugin that retries failures would make a pass of them.
            self.trials.setdefault((case, number), {}).setdefault(told["function"], trial)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if hasattr(self.config, "workerinput") or self.config.getoption("collectonly") or self.message:
            return
        try:
            self.message = self._record()
        except EvalpinError as error:
            self.message = _in_words(error)
            session.exitstatus = pytest.ExitCode.USAGE_ERROR

    def _record(self) -> str:
        if self.fault:
            raise EvalpinError(str(self.fault[0]), self.fault[1])
        if not self.trials:
            raise EvalpinError(
                "no test that ran is a case of the suite, so nothing was recorded",
                hint='parametrise over the cases with their ids, or add @pytest.mark.evalpin("CASE_ID")',
            )
        if edited := self.tree.edited([*self.code.paths, *self.code.suite.layout.paths]):
            raise EvalpinError(
                f"{edited[0]} changed during the run, so nothing was recorded",
                hint="run again; if a test writes that file, make git ignore it",
            )
        trials = [join_functions(dict(sorted(parts.items()))) for _, parts in sorted(self.trials.items())]
        results = Results("pytest", trials, aborted=self.broken)
        run = record_results(self.code, results, "pytest", self.config.getoption("evalpin_name") or "run", [])
        found = score(run.record)
        state = f"score {found:.1%}" if found is not None and is_complete(run.record) else "incomplete"
        return f"evalpin: recorded {self.tree.project.show(run.path)} ({state}); see `evalpin show`"

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self.message:
            terminalreporter.write_line(self.message)


def _outcome(report: pytest.TestReport, call: pytest.CallInfo[None]) -> Outcome:
    """What the agent did, whatever `xfail` expected of it."""
    raised = call.excinfo
    if report.skipped and "[NOTRUN]" in getattr(report, "wasxfail", "[NOTRUN]"):
        return "skip"
    if raised is None:
        # unittest and a strict xfail fail a test without an exception here.
        return "pass" if report.passed or "XPASS" in str(report.longrepr) else "fail"
    if call.when == "call" and raised.errisinstance((AssertionError, pytest.fail.Exception)):
        return failed_assertion(raised.exconly())
    return "error"
