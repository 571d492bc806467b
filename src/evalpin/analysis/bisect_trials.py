"""Fresh trials of one suite's cases on the agents of old commits."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any, Self

from evalpin.analysis.bisect_commits import agent_at
from evalpin.errors import EvalpinError, Undecided
from evalpin.pins.suite import Suite
from evalpin.runner.agents import Agent
from evalpin.runner.bench import Bench, Controls
from evalpin.runner.judges import Judge
from evalpin.runner.limits import Halted, Meter
from evalpin.runner.plan import judges_of
from evalpin.runner.trials import Source, Work, measure
from evalpin.runner.workspace import Workspace
from evalpin.runs.ledger import Answer, Ledger, Verdict, why_not
from evalpin.runs.record import ERROR, FAIL
from evalpin.runs.scores import Graded
from evalpin.suite.cases import Case
from evalpin.suite.settings import CONFIG

# Each commit that was tried keeps its copy and its idle workers, up to this many.
_KEPT = 12


class CannotRun(Undecided):
    """The agent of a commit cannot be started."""


class _OldAgent:
    """Tells a commit's faults apart from a judge's, which no other commit would cure."""

    def __init__(self, agent: Agent, fixtures: Workspace) -> None:
        self.agent, self.fixtures = agent, fixtures

    def answer(self, case: Case, trial: int) -> Answer:
        try:
            return self.agent.answer(case, trial, self.fixtures)
        except Halted:
            raise
        except EvalpinError as error:
            raise CannotRun(error.message, error.hint) from None

    def grade(self, judge: Judge, given: dict[str, Any], answer: Answer, expectation: Any) -> Verdict:
        return judge.grade(given, answer, expectation)


class Trials:
    def __init__(self, fixed: Suite, controls: Controls) -> None:
        self.fixed, self.controls = fixed, controls._replace(meter=controls.meter or Meter())
        self.calls: Counter[str] = Counter()
        # By commit and case: why its last failing trial failed.
        self.reasons: dict[tuple[str, str], str] = {}
        self._open = ExitStack()
        self._bench = self._open.enter_context(Bench(fixed.config, self.controls))
        self._agents: dict[str, Agent] = {}
        self._judges: dict[str, Judge] | None = None
        self._unpinned: set[str] = set()
        self._taken: Counter[str] = Counter()
        self._ledger = Ledger(fixed.project, f"bisect-{os.urandom(4).hex()}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *fault: Any) -> None:
        self._open.__exit__(*fault)
        self.calls += self._bench.calls
        self._ledger.close()
        with suppress(OSError):
            self._ledger.path.unlink()

    def unpinned(self) -> set[str]:
        """The files that an agent was seen to import and its pin leaves out."""
        return self._unpinned.union(*(agent.unpinned for agent in self._agents.values()))

    def _clear_bench(self) -> None:
        self._unpinned = self.unpinned()
        self._open.close()
        self.calls += self._bench.calls
        self._bench = self._open.enter_context(Bench(self.fixed.config, self.controls))
        self._agents, self._judges = {}, None

    def _agent(self, sha: str) -> Agent:
        if sha not in self._agents:
            # Two commits' services cannot listen on one port.
            if len(self._agents) >= _KEPT or any("start" in each.settings for each in self._agents.values()):
                self._clear_bench()
            try:
                code = agent_at(self.fixed, sha)
                if not code.in_tree:
                    raise EvalpinError(
                        "the agent is a service, which cannot be run as it was then",
                        hint=f"set `start` under [agent] in {CONFIG}",
                    )
                self._agents[sha] = self._bench.agent(code)
            except EvalpinError as error:
                raise CannotRun(error.message, error.hint) from None
        return self._agents[sha]

    def take(self, sha: str, cases: Sequence[Case], trials: int) -> dict[str, Graded]:
        """Each case has at least one scored trial in the answer."""
        agent = self._agent(sha)
        judges = self._judges = self._judges or self._bench.judges(self.fixed)
        work = []
        for case in cases:
            # No number is used twice, so that the ledger never answers for a commit.
            first = self._taken[case.id]
            self._taken[case.id] += trials
            panel = [judges[name] for name in judges_of(case.grading.get("judges"), judges)]
            for judge in panel:
                judge.require_callable()
            work.append(Work(case, range(first, first + trials), panel))
        source = Source(self._ledger, agent, workers=_OldAgent(agent, self._bench.workspace(self.fixed)))
        measured = measure(self._bench, work, source, f"trying {sha[:7]}")
        for item in work:
            result = measured.cases[item.case.id]
            if not result.tally[1]:
                who, cause = next(iter(measured.gaps.items()))
                raise Undecided(
                    f"no trial at {sha[:7]} had an outcome ({who}: {cause})", hint="try again when it is back"
                )
            self._keep_reason(sha, item, result)
        return measured.cases

    def _keep_reason(self, sha: str, item: Work, result: Graded) -> None:
        case = item.case
        for at, trial in enumerate(item.trials):
            if result.outcomes[at] in (FAIL, ERROR):
                grader = next((name for name, letters in result.graders.items() if letters[at] == FAIL), None)
                reason = why_not(self._ledger, case.id, case.digests.input, trial, grader) or ""
                self.reasons[sha, case.id] = f"{(grader or 'crash').replace(':', ' ', 1)}: {reason}".rstrip(
                    ": "
                )
                return
