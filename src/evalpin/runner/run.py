"""Running a suite into a record, and grading a run's outputs again."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from evalpin.errors import EvalpinError, Undecided
from evalpin.git.project import Project
from evalpin.git.worktree import WorkTree
from evalpin.pins.agent import AgentCode
from evalpin.pins.drift import listed
from evalpin.pins.suite import Suite
from evalpin.runner import resume
from evalpin.runner.agents import Agent
from evalpin.runner.bench import Bench, Controls, EditedMeanwhile
from evalpin.runner.checks import named_checks
from evalpin.runner.limits import Capped, Halted, OutOfTime
from evalpin.runner.plan import Assignment, Plan
from evalpin.runner.schedule import Schedule, assignments_of
from evalpin.runner.trials import Estimate, Measured, Source, measure, measure_stored
from evalpin.runs.journal import Busy, Started, claim, note_end, note_start
from evalpin.runs.ledger import Ledger, answer_key
from evalpin.runs.record import IMPORTED, JUDGE, PASS, Header, Record
from evalpin.runs.scores import Graded
from evalpin.runs.stamp import describe_run, stamp
from evalpin.runs.store import Run, save_run

REHEARSAL = "rehearsal"
# Adds to a new run's header what the layers above know, such as each judge's calibration.
Annotate = Callable[[Suite, Header], None]


def rehearse(suite: Suite, plan: Plan, estimate: Estimate) -> Record:
    """Count a run's calls without making them. The record has the shape that the run's would, and no meaning."""
    with Bench(suite.config, Controls()) as bench:
        schedule = Schedule(suite, bench.judges(suite), assignments_of(suite, plan), plan.shard)
    schedule.require_judges()
    selection = schedule.selection(sorted(plan.pick))
    header = describe_run(AgentCode(suite), plan.name, REHEARSAL, selection, schedule.trials)
    estimate.add(schedule.work, Source(Ledger(suite.project, header["id"])))
    shapes = {
        case.id: Graded(
            PASS * len(numbers),
            {JUDGE + judge.name: PASS * len(numbers) for judge in judges}
            | dict.fromkeys(named_checks(case.grading.get("checks", [])), PASS * len(numbers)),
        )
        for case, numbers, judges in schedule.work
    }
    return schedule.record(header, Measured(shapes, {}, {}))


def run_suite(suite: Suite, plan: Plan, controls: Controls, annotate: Annotate) -> Run:
    """Sample every trial afresh or, with `plan.resume`, those that an unfinished run lacks.

    At a cap the record is incomplete. A private run raises `Capped` instead, and goes on when next asked for.
    """
    project, code = suite.project, AgentCode(suite)
    with ExitStack() as stack:
        started = before = None
        if plan.resume:
            started = resume.find_unfinished(project, plan)
            stack.enter_context(claim(project, started["header"]["id"]))
            plan, before = resume.plan_of(started), resume.recorded(project, started)
            controls = controls._replace(timeout=controls.timeout or started["timeout"])
        bench = stack.enter_context(Bench(suite.config, controls))
        agent = bench.agent(code)
        version = agent.service_version()
        if started:
            resume.require_unchanged(code, version, started["header"])
        elif not controls.scheduler:
            agent.warm_up()
        schedule = Schedule(suite, bench.judges(suite), assignments_of(suite, plan), plan.shard)
        workers = None
        if controls.scheduler:
            from evalpin.runner.cluster import on_cluster

            workers = stack.enter_context(on_cluster(bench, agent, version))
        else:
            schedule.require_judges()
        if not started and (earlier := resume.left_off(code, version, plan, schedule.trials)):
            with suppress(Busy):
                stack.enter_context(claim(project, earlier["header"]["id"]))
                started, before = earlier, resume.recorded(project, earlier)
        if not started:
            started = resume.start_of(project, _header(code, version, plan, schedule), plan, controls.timeout)
            annotate(suite, started["header"])
            stack.enter_context(claim(project, started["header"]["id"]))
        note_start(project, started)
        header = started["header"]
        ledger = stack.enter_context(Ledger(project, header["id"]))
        stack.enter_context(_resumable(project, started, ledger))
        source = Source(ledger, agent, workers=workers, settled=before.cases if before else None)
        if reused := _stored_answers(schedule, ledger):
            header["resumed"] = reused
        measured = _measure(bench, schedule, source, plan, version)
        _add_notes(header, suite, agent)
        ledger.release()
        record = schedule.record(header, measured, last_use=not plan.private and not plan.stage)
        run = save_run(project, record, plan.private)
        if before and before.path != run.path:
            before.path.unlink()
        if not resume.has_gaps(run.record) or not code.verified:
            note_end(project, header["id"])
        return run


def _header(code: AgentCode, version: str, plan: Plan, schedule: Schedule) -> Header:
    selection = schedule.selection(sorted(plan.pick))
    if plan.stage:
        selection["stage"] = plan.stage
    if plan.shard:
        selection["shard"] = list(plan.shard)
    return stamp(code, plan.name, "run", selection, schedule.trials, version)


def _stored_answers(schedule: Schedule, ledger: Ledger) -> int:
    work = schedule.work if ledger.path.exists() else ()
    return sum(
        answer_key(case.id, case.digests.input, n) in ledger for case, trials, _ in work for n in trials
    )


@contextmanager
def _resumable(project: Project, started: Started, ledger: Ledger) -> Iterator[None]:
    """Let whatever ends the run early say how to go on."""
    header = started["header"]
    command = "the same command again" if started["private"] else f"`evalpin run --resume {header['id']}`"
    resumable = header["agent"]["verified"]
    try:
        yield
    except EvalpinError as error:
        if resumable and isinstance(error, EditedMeanwhile):
            error.hint = f"undo the edit and run {command}, or {error.hint}"
        if not isinstance(error, Halted) and not ledger.path.exists():
            # With nothing to lose, it must not stand before an older run that has.
            note_end(project, header["id"])
        raise
    except BaseException as fault:
        if resumable:
            fault.add_note(f"finished trials are kept; to go on, run {command}")
        raise


def _measure(bench: Bench, schedule: Schedule, source: Source, plan: Plan, version: str) -> Measured:
    ledger, agent = source.ledger, source.agent
    assert agent
    known_good = ledger.path.stat().st_size if ledger.path.exists() else 0
    try:
        measured = measure(bench, schedule.work, source)
    except Capped as stop:
        if plan.private and not plan.stage and not isinstance(stop, OutOfTime):
            raise
        bench.require_unedited()
        measured = measure_stored(bench, schedule.work, source, stop)
    try:
        changed = agent.service_version() != version
    except Undecided as error:
        raise Halted(error.message, "when the service is back, run `evalpin run --resume`") from None
    if changed:
        ledger.close()
        with suppress(FileNotFoundError):
            os.truncate(ledger.path, known_good)
        raise Undecided("the service's version changed during the run", hint="run again")
    return measured


def _add_notes(header: Header, suite: Suite, agent: Agent) -> None:
    notes = []
    if agent.unpinned:
        notes.append(
            f"The agent imports {listed(sorted(agent.unpinned))}, which [agent] paths leaves out of its pin."
        )
    if isinstance(suite.snapshot, WorkTree) and (edited := suite.snapshot.edited(suite.layout.paths)):
        notes.append(f"{listed(edited)} changed during the run; the pins are of the version that ran.")
    header["notes"] = list(dict.fromkeys([*header["notes"], *notes]))


def regrade(suite: Suite, run: Run, name: str | None, controls: Controls, annotate: Annotate) -> Run:
    """A run's answers under this suite's graders. Cases that it has no answers for are missing."""
    project, old = suite.project, run.record
    if any(grader.startswith(IMPORTED) for case in old["cases"].values() for grader in case["graders"]):
        raise EvalpinError(
            f"run `{old['name']}` was graded by another tool ({old['source']}), which evalpin cannot call",
            hint="grade it again with that tool, then run `evalpin record`",
        )
    answers = Ledger(project, old["id"])
    if not answers.path.exists():
        raise Undecided(
            f"the outputs of run `{old['name']}` are not on this machine",
            hint="bring them with `evalpin export` and `evalpin import`, or run `evalpin run`",
        )
    partial = old["selection"]["partial"]
    assignments = {
        case: Assignment(len(old["cases"][case]["outcomes"]) if case in old["cases"] else old["trials"])
        for case in suite.cases
        if case in old["cases"] or not partial
    }
    with Bench(suite.config, controls) as bench, ExitStack() as stack:
        schedule = Schedule(suite, bench.judges(suite), assignments)
        schedule.require_judges()
        selection = old["selection"] | schedule.selection(old["selection"]["pick"])
        header = stamp(
            AgentCode(suite), name or f"{old['name']}-regraded", "regrade", selection, old["trials"]
        )
        annotate(suite, header)
        # Until it is done the ledger has a name that the next attempt finds, if no other process has it now.
        draft = header["id"]
        with suppress(Busy):
            stack.enter_context(claim(project, shared := f"{old['id']}.regrade"))
            draft = shared
        with Ledger(project, draft) as ledger:
            for case, trials, _ in schedule.work:
                for key in (answer_key(case.id, case.digests.input, trial) for trial in trials):
                    if key not in ledger and (answer := answers.get(key)) is not None:
                        ledger.put(key, answer)
            source = Source(ledger, verdicts=[answers, Ledger(project, f"{old['id']}.graded")])
            measured = measure(bench, schedule.work, source, "regrading")
        # The answers are the old agent's, whatever the work tree holds now.
        header["pins"]["agent"], header["labels"]["agent"] = old["pins"]["agent"], old["labels"]["agent"]
        header["agent"], header["reused"] = old["agent"], [old["id"], *old["reused"]]
        regraded = save_run(project, schedule.record(header, measured))
        with suppress(FileNotFoundError):
            ledger.path.replace(Ledger(project, header["id"]).path)
        return regraded
