"""Getting trials answered and graded, paying only for what a ledger lacks."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar, cast

from evalpin.files.json_text import canonical
from evalpin.runner.agents import Agent, inputs_of
from evalpin.runner.answers import MOST_COST, answer_digest
from evalpin.runner.bench import Bench
from evalpin.runner.checks import named_checks
from evalpin.runner.faults import Crashed, Unavailable
from evalpin.runner.judges import Judge
from evalpin.runner.limits import Capped
from evalpin.runner.workspace import Workspace
from evalpin.runs.ledger import Answer, Ledger, Verdict, answer_key, reason_key, verdict_key
from evalpin.runs.record import ERROR, FAIL, JUDGE, MISSING, PASS, UNGRADED, Usage
from evalpin.runs.scores import Graded, combine, is_whole
from evalpin.suite.cases import Case

T = TypeVar("T")
_MOST_MODELS, _MODEL_LENGTH = 16, 100


class Work(NamedTuple):
    """Trials of a case, graded by its checks and these judges."""

    case: Case
    trials: Sequence[int]
    judges: Sequence[Judge]


class Alike:
    """One value for all the cases that went the same way, which in a large suite are most."""

    def __init__(self) -> None:
        self._seen: dict[tuple[str, ...], Graded] = {}

    def __call__(self, outcomes: str, graders: dict[str, str]) -> Graded:
        key = (outcomes, *graders, *graders.values())
        return self._seen.get(key) or self._seen.setdefault(key, Graded(outcomes, graders))


class Workers(Protocol):
    """Where calls are made. An outage raises `Unavailable`."""

    def answer(self, case: Case, trial: int) -> Answer: ...

    def grade(self, judge: Judge, given: dict[str, Any], answer: Answer, expectation: Any) -> Verdict: ...


class LocalWorkers(NamedTuple):
    agent: Agent | None
    fixtures: Workspace | None = None

    def answer(self, case: Case, trial: int) -> Answer:
        assert self.agent
        return self.agent.answer(case, trial, self.fixtures or self.agent.workspace)

    def grade(self, judge: Judge, given: dict[str, Any], answer: Answer, expectation: Any) -> Verdict:
        return judge.grade(given, answer, expectation)


class Source(NamedTuple):
    """Where answers and verdicts are looked for, and new ones are kept."""

    ledger: Ledger
    # Asked for the answers that the ledger lacks, with the fixtures of that workspace. Without it they are missing.
    agent: Agent | None = None
    fixtures: Workspace | None = None
    # Further ledgers whose verdict on an identical answer to the same trial counts.
    verdicts: Sequence[Ledger] = ()
    # Default: this machine.
    workers: Workers | None = None
    # Outcomes that a record already has. They stand, whatever became of their outputs.
    settled: Mapping[str, Graded] | None = None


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
    """Raises `Halted` at a cap or an edit; the ledger then holds all that is still good."""
    trials = _Trials(bench, source)
    bench.watch(source.ledger)
    bench.each(label, trials.of(work), sum(len(item.trials) for item in work), trials.do)
    return trials.measured()


def measure_stored(bench: Bench, work: Sequence[Work], source: Source, stop: Capped) -> Measured:
    """What the ledgers hold, with no call. The rest is missing or ungraded because of `stop`."""
    trials = _Trials(bench, source, stop.message)
    for item in trials.of(work):
        trials.do(item)
    return trials.measured()


class _Open(NamedTuple):
    """A case with trials in flight."""

    work: Work
    grading: dict[str, Any]
    checks: dict[str, tuple[str, Any]]
    # The checks' names, then the judges'.
    graders: list[str]
    results: dict[int, tuple[str, list[str]]]


class _Trials:
    def __init__(self, bench: Bench, source: Source, stop: str | None = None) -> None:
        self.bench, self.source, self.ledger, self.stop = bench, source, source.ledger, stop
        self.workers = source.workers or LocalWorkers(source.agent, source.fixtures)
        self.graded: dict[str, Graded] = {}
        self.usage: dict[str, dict[str, Any]] = {}
        self.gaps: dict[str, str] = {}
        self._lock = threading.Lock()
        self._alike = Alike()

    def measured(self) -> Measured:
        for used in self.usage.values():
            used.update({key: round(used[key], 6) for key in ("seconds", "cost") if key in used})
        return Measured(self.graded, cast(dict[str, Usage], self.usage), self.gaps)

    def of(self, work: Sequence[Work]) -> Iterator[tuple[_Open, int]]:
        for item in work:
            grading = item.case.grading
            checks = named_checks(grading.get("checks", []))
            case = _Open(item, grading, checks, [*checks, *(JUDGE + judge.name for judge in item.judges)], {})
            for trial in item.trials:
                yield case, trial

    def do(self, item: tuple[_Open, int]) -> None:
        case, trial = item
        work = case.work
        key = answer_key(work.case.id, work.case.digests.input, trial)
        result = self._settled(case, trial, key) or self._outcome(case, trial, key)
        with self._lock:
            case.results[trial] = result
            if len(case.results) == len(work.trials):
                rows = [case.results[number] for number in work.trials]
                graders = {
                    name: "".join([row[1][at] for row in rows]) for at, name in enumerate(case.graders)
                }
                self.graded[work.case.id] = self._alike("".join([row[0] for row in rows]), graders)

    def _settled(self, case: _Open, trial: int, key: str) -> tuple[str, list[str]] | None:
        known = self.source.settled and self.source.settled.get(case.work.case.id)
        if not known or trial >= len(known.outcomes) or not is_whole(known.outcomes[trial]):
            return None
        if (answer := self.ledger.get(key)) is not None:
            self._count("agent", answer, 1 + len(answer.get("earlier", [])))
            for judge in case.work.judges:
                place = _verdict_key(key, judge, case.grading.get("expectation"), answer_digest(answer))
                if verdict := _known_verdict(self.source, place):
                    self._count(JUDGE + judge.name, verdict, 1)
        return known.outcomes[trial], [
            known.graders.get(name, known.outcomes)[trial] for name in case.graders
        ]

    def _outcome(self, case: _Open, trial: int, key: str) -> tuple[str, list[str]]:
        answer = self._answer(case.work.case, trial, key)
        if answer is None or "error" in answer:
            return MISSING if answer is None else ERROR, [MISSING] * len(case.graders)
        letters = [self._check(key, name, check, answer) for name, check in case.checks.items()]
        letters += [self._judge(case, judge, key, answer) for judge in case.work.judges]
        return combine(letters), letters

    def _check(self, key: str, name: str, check: tuple[str, Any], answer: Answer) -> str:
        try:
            return self._note(key, name, self.bench.check(*check, answer))
        except Crashed as crash:
            return self._note(key, name, f"{crash}; simplify its pattern or schema", UNGRADED)

    def _call(self, kind: str, name: str, attempt: Callable[[], T], calls: int = 1) -> T:
        if self.stop:
            raise Unavailable(self.stop)
        return self.bench.call(kind, name, attempt, calls)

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
        if answer is None and self.source.agent:
            turns = len(inputs_of(case)) if case.given_json.startswith('{"turns"') else 1
            try:
                answer = self._call("agent", "", lambda: self.workers.answer(case, trial), turns)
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
                verdict = self._call(
                    "judge",
                    name,
                    lambda: self.workers.grade(judge, case.work.case.given, answer, expectation),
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
                if key in entry and 0 <= entry[key] < MOST_COST:
                    used[key] = used.get(key, 0) + entry[key]
            if "model" in entry and entry["model"] not in (models := used.get("models", [])):
                # This is the only text of an answer that reaches the record.
                model = (
                    self.bench.secrets.hide(entry["model"])[:_MODEL_LENGTH].encode(errors="replace").decode()
                )
                used["models"] = sorted({*models, model})[:_MOST_MODELS]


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
