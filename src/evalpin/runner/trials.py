"""Getting trials answered and graded, paying only for what a ledger lacks."""

import threading
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, cast

from evalpin.files.json_text import canonical
from evalpin.runner.agents import Agent, inputs_of
from evalpin.runner.answers import answer_digest
from evalpin.runner.bench import Bench, EditedMeanwhile
from evalpin.runner.checks import named_checks, run_check
from evalpin.runner.faults import Unavailable
from evalpin.runner.judges import Judge
from evalpin.runner.workspace import Workspace
from evalpin.runs.ledger import Answer, Ledger, Verdict, answer_key, reason_key, verdict_key
from evalpin.runs.record import ERROR, FAIL, JUDGE, MISSING, PASS, UNGRADED, Usage
from evalpin.runs.scores import Graded, combine
from evalpin.suite.cases import Case


class Work(NamedTuple):
    """Trials of a case, graded by its checks and these judges."""

    case: Case
    trials: Sequence[int]
    judges: Sequence[Judge]


class Source(NamedTuple):
    """Where answers and verdicts are looked for, and new ones are kept."""

    ledger: Ledger
    # Asked for the answers that the ledger lacks, with the fixtures of that workspace. Without it they are missing.
    agent: Agent | None = None
    fixtures: Workspace | None = None
    # Further ledgers whose verdict on an identical answer to the same trial counts.
    verdicts: Sequence[Ledger] = ()


class Measured(NamedTuple):
    cases: dict[str, Graded]
    usage: dict[str, Usage]
    # The first reason, by `agent` or judge, for a trial that is missing or ungraded.
    gaps: dict[str, str]


def _verdict_key(key: str, judge: Judge, expectation: Any, answer: str) -> str:
    return verdict_key(key, f"{judge.identity}\0{canonical(expectation)}\0{answer}")


def _known_verdict(source: Source, key: str) -> Verdict | None:
    return next((found for ledger in (source.ledger, *source.verdicts) if (found := ledger.get(key))), None)


def measure(bench: Bench, work: Sequence[Work], source: Source, label: str = "trials") -> Measured:
    trials = _Trials(bench, source)
    try:
        bench.each(label, trials.of(work), sum(len(item.trials) for item in work), trials.do)
    except EditedMeanwhile:
        # Which of its entries came from the edited code cannot be told.
        source.ledger.close()
        source.ledger.path.unlink(missing_ok=True)
        raise
    for used in trials.usage.values():
        used.update({key: round(used[key], 6) for key in ("seconds", "cost") if key in used})
    return Measured(trials.graded, cast(dict[str, Usage], trials.usage), trials.gaps)


class _Open(NamedTuple):
    """A case with trials in flight."""

    work: Work
    grading: dict[str, Any]
    checks: dict[str, tuple[str, Any]]
    results: dict[int, tuple[str, list[str]]]


class _Trials:
    def __init__(self, bench: Bench, source: Source) -> None:
        self.bench, self.source, self.ledger = bench, source, source.ledger
        self.graded: dict[str, Graded] = {}
        self.usage: dict[str, dict[str, Any]] = {}
        self.gaps: dict[str, str] = {}
        self._lock = threading.Lock()

    def of(self, work: Sequence[Work]) -> Iterator[tuple[_Open, int]]:
        for item in work:
            grading = item.case.grading
            case = _Open(item, grading, named_checks(grading.get("checks", [])), {})
            yield from ((case, trial) for trial in item.trials)

    def do(self, item: tuple[_Open, int]) -> None:
        case, trial = item
        work = case.work
        key = answer_key(work.case.id, work.case.digests.input, trial)
        answer = self._answer(work.case, trial, key)
        if answer is None or "error" in answer:
            result = MISSING if answer is None else ERROR, [MISSING] * (len(case.checks) + len(work.judges))
        else:
            letters = [
                self._note(key, name, run_check(*check, answer)) for name, check in case.checks.items()
            ]
            letters += [self._judge(case, judge, key, answer) for judge in work.judges]
            result = combine(letters), letters
        with self._lock:
            case.results[trial] = result
            if len(case.results) == len(work.trials):
                rows = [case.results[number] for number in work.trials]
                names = [*case.checks, *(JUDGE + judge.name for judge in work.judges)]
                graders = {name: "".join([row[1][at] for row in rows]) for at, name in enumerate(names)}
                self.graded[work.case.id] = Graded("".join([row[0] for row in rows]), graders)

    def _note(self, key: str, grader: str, failure: str | None, letter: str = FAIL) -> str:
        if failure is None:
            return PASS
        reason, place = self.bench.secrets.hide(failure), reason_key(key, grader)
        if letter in (UNGRADED, MISSING):
            self.gaps.setdefault(grader, reason)
        if self.ledger.get(place) != reason:
            self.ledger.put(place, reason)
        return letter

    def _answer(self, case: Case, trial: int, key: str) -> Answer | None:
        answer: Answer | None = self.ledger.get(key)
        agent = self.source.agent
        if answer is None and agent:
            fixtures = self.source.fixtures or agent.workspace
            turns = len(inputs_of(case)) if case.given_json.startswith('{"turns"') else 1
            try:
                answer = self.bench.call("agent", "", lambda: agent.answer(case, trial, fixtures), turns)
            except Unavailable as outage:
                self._note(key, "agent", str(outage), MISSING)
                return None
            if "error" in answer:
                answer["error"] = self.bench.secrets.hide(answer["error"])
            self.ledger.put(key, answer)
        if answer is None:
            self.gaps.setdefault("agent", "its outputs are not on this machine")
            return None
        self._note(key, "agent", answer.get("error"), ERROR)
        self._count("agent", answer, 1 + len(answer.get("earlier", [])))
        return answer

    def _judge(self, case: _Open, judge: Judge, key: str, answer: Answer) -> str:
        expectation, name = case.grading.get("expectation"), JUDGE + judge.name
        place = _verdict_key(key, judge, expectation, answer_digest(answer))
        verdict = _known_verdict(self.source, place)
        if verdict is None:
            try:
                verdict = self.bench.call(
                    "judge", name, lambda: judge.grade(case.work.case.given, answer, expectation)
                )
            except Unavailable as outage:
                return self._note(key, name, str(outage), UNGRADED)
            verdict["reason"] = self.bench.secrets.hide(verdict.get("reason", ""))
        if verdict["passed"] is not None and place not in self.ledger:
            self.ledger.put(place, verdict)
        self._count(name, verdict, 1)
        failure = None if verdict["passed"] else verdict.get("reason", "")
        return self._note(key, name, failure, UNGRADED if verdict["passed"] is None else FAIL)

    def _count(self, name: str, entry: Any, calls: int) -> None:
        with self._lock:
            used = self.usage.setdefault(name, {"calls": 0})
            used["calls"] += calls
            for key in ("seconds", "cost", "input_tokens", "output_tokens"):
                if key in entry:
                    used[key] = used.get(key, 0) + entry[key]
            if "model" in entry and entry["model"] not in used.get("models", []):
                used["models"] = sorted([*used.get("models", []), entry["model"]])


class Estimate:
    """The calls that `measure` would make. For answers not yet given, those of judges are an upper bound."""

    def __init__(self) -> None:
        self.calls = {"agent": 0, "judge": 0}
        self._counted: set[tuple[object, str]] = set()

    def add(self, work: Sequence[Work], source: Source) -> None:
        for case, trials, judges in work:
            expectation = case.grading.get("expectation")
            for trial in trials:
                key = answer_key(case.id, case.digests.input, trial)
                answer = source.ledger.get(key)
                if answer is None:
                    self._count("agent", source, key, len(inputs_of(case)))
                for judge in judges if answer is None or "error" not in answer else ():
                    place = _verdict_key(key, judge, expectation, answer_digest(answer or Answer()))
                    if _known_verdict(source, place) is None:
                        self._count("judge", source, place, 1)

    def _count(self, kind: str, source: Source, key: str, calls: int) -> None:
        owner = (source.ledger.behind or [source.ledger])[0].path
        if (owner, key) not in self._counted:
            self._counted.add((owner, key))
            self.calls[kind] += calls
