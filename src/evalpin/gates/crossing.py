"""One version's agent on another version's suite."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from evalpin.analysis.launch import launch
from evalpin.calibration.standing import stamp_calibration
from evalpin.errors import Undecided
from evalpin.gates.breaks import Sampler
from evalpin.gates.outcomes import Counted, counted_result
from evalpin.git.worktree import WorkTree
from evalpin.pins.agent import AgentCode
from evalpin.pins.suite import Suite
from evalpin.runner.agents import Agent
from evalpin.runner.bench import Bench, Controls
from evalpin.runner.plan import Assignment, Plan, judges_of
from evalpin.runner.trials import Source, Work, measure
from evalpin.runs.ledger import Ledger, answer_key
from evalpin.runs.record import IMPORTED, JUDGE, CaseResult, Header, Record
from evalpin.runs.stamp import case_result, describe_run
from evalpin.suite.settings import load_config

# Gives the agent once a call is needed, or refuses.
Summon = Callable[[Bench], Agent]


def is_foreign(record: Record) -> bool:
    """Whether another tool made it, so that evalpin can call neither its agent nor its graders."""
    return any(name.startswith(IMPORTED) for case in record["cases"].values() for name in case["graders"])


def judges_in(graders: list[str]) -> frozenset[str]:
    return frozenset(name.removeprefix(JUDGE) for name in graders if name.startswith(JUDGE))


def cross(
    agent: Header,
    summon: Summon,
    suite: Suite,
    wanted: Mapping[str, Assignment],
    controls: Controls,
    earlier: Record | None = None,
    calls: Counter[str] | None = None,
) -> Record:
    """A record of the agent of that header on these cases. What its `earlier` run has is not paid for again."""
    project = suite.project
    trials = max(each.trials for each in wanted.values())
    header = describe_run(AgentCode(suite), agent["name"], "gate", {"pick": [], "partial": True}, trials)
    stamp_calibration(suite, header)
    header["pins"]["agent"], header["labels"]["agent"] = agent["pins"]["agent"], agent["labels"]["agent"]
    header["agent"], header["commit"] = agent["agent"], agent["commit"]
    header["uncommitted"], header["reused"] = agent["uncommitted"], [earlier["id"]] if earlier else []
    same_judges = earlier and all(earlier["pins"][part] == suite.pins[part] for part in ("judges", "rubrics"))
    cases: dict[str, CaseResult] = {}
    ledger = Ledger(project, header["id"], [Ledger(project, earlier["id"])] if earlier else ())
    with Bench(load_config(WorkTree(project)), controls) as bench, ledger:
        judges, work, omitted = bench.judges(suite), [], {}
        for name, (count, asked) in wanted.items():
            case, old = suite.cases[name], earlier["cases"].get(name) if earlier else None
            applying = judges_of(case.grading.get("judges"), judges)
            chosen = [judges[judge] for judge in applying if asked is None or judge in asked]
            omitted[name] = [JUDGE + judge for judge in applying if judges[judge] not in chosen]
            if old and same_judges and old["digests"][:2] == list(case.digests[:2]) and "omitted" not in old:
                cases[name] = old
            elif chosen or "checks" in case.grading:
                kept = old and answer_key(name, case.digests.input, 0) in ledger
                work.append(Work(case, range(len(old["outcomes"]) if old and kept else count), chosen))
        stored = all(answer_key(w.case.id, w.case.digests.input, n) in ledger for w in work for n in w.trials)
        source = Source(ledger) if stored else Source(ledger, summon(bench), bench.workspace(suite))
        measured = measure(bench, work, source, agent["name"])
    if calls is not None:
        calls.update(bench.calls)
    cases |= {
        name: case_result(suite.cases[name], got, omitted[name]) for name, got in measured.cases.items()
    }
    return {**header, "usage": measured.usage, "cases": dict(sorted(cases.items()))}


@contextmanager
def sampling(
    summon: Summon, suite: Suite, cases: Counted, first: int, controls: Controls
) -> Iterator[Sampler]:
    """Fresh trials, numbered from `first`. Their cases are chosen by result, so they are stored nowhere."""
    project = suite.project
    ledger = Ledger(project, f"{os.urandom(4).hex()}.again")
    agents: list[Agent] = []
    numbers: dict[str, int] = {}

    def sample(wanted: dict[str, int]) -> dict[str, str]:
        agents[:] = agents or [summon(bench)]
        judges, work = bench.judges(suite), []
        for name in sorted(wanted.keys() & suite.cases.keys()):
            start = numbers.get(name, first)
            numbers[name] = start + wanted[name]
            chosen = [judges[judge] for judge in sorted(judges_in(cases[name]) & judges.keys())]
            work.append(Work(suite.cases[name], range(start, numbers[name]), chosen))
        source = Source(ledger, agents[0], bench.workspace(suite))
        found = measure(bench, work, source, "confirming").cases
        return {name: result.only(cases[name]).outcomes for name, result in found.items()}

    try:
        with Bench(load_config(WorkTree(project)), controls) as bench, ledger:
            yield sample
    finally:
        ledger.path.unlink(missing_ok=True)


def harness_sampler(tree: Suite | None, cases: Counted, controls: Controls) -> Sampler:
    """Another tool runs whole, and only on its own tree's cases."""

    def sample(wanted: dict[str, int]) -> dict[str, str]:
        if tree is None or "harness" not in tree.config:
            raise Undecided(
                "another tool made these results, and evalpin cannot run it",
                hint="set [harness] in evals/evalpin.toml",
            )
        plan = {name: Assignment(count) for name, count in wanted.items() if name in tree.cases}
        if not plan:
            return {}
        made = launch(tree, Plan("confirming", assignments=plan, private=True), controls)
        made.path.unlink()
        results = made.record["cases"]
        return {name: counted_result(results.get(name), cases[name], None).outcomes for name in plan}

    return sample
