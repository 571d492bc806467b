from typing import Annotated

from evalpin.analysis.launch import launch
from evalpin.cli.commands.show import show_run
from evalpin.cli.output import emit, print_error
from evalpin.cli.parameters import Argument, AsJson, Jobs, MaxCalls, MaxCost, Name, Option, Timeout, Trials
from evalpin.cli.progress import working
from evalpin.errors import EvalpinError
from evalpin.git.project import Project, open_project
from evalpin.git.worktree import WorkTree
from evalpin.pins.suite import Suite
from evalpin.report.document import Paragraph, Span
from evalpin.runner.plan import Plan, read_shard
from evalpin.runner.resume import NEWEST, RESUMABLE, has_gaps
from evalpin.runs.record import CHECK, MISSING, UNGRADED
from evalpin.runs.scores import is_complete, outcome_counts
from evalpin.runs.store import Run


def command(
    *,
    run: Annotated[str | None, Argument("With --resume: the run's id, name or path.", "[RUN]")] = None,
    cases: Annotated[
        list[str] | None,
        Option("Only this group, file, tag or id; may be repeated. `tag:x` says which.", metavar="PICK"),
    ] = None,
    trials: Trials = None,
    name: Name = None,
    jobs: Jobs = None,
    timeout: Timeout = None,
    resume: Annotated[bool, Option("Finish the newest unfinished run, or RUN.")] = False,
    max_calls: MaxCalls = None,
    max_cost: MaxCost = None,
    shard: Annotated[
        str | None, Option("Run part I of N; join the parts with `merge`.", metavar="I/N")
    ] = None,
    scheduler: Annotated[
        str | None, Option("Make the calls on this Dask scheduler's workers.", metavar="ADDRESS")
    ] = None,
    as_json: AsJson = False,
) -> int:
    """Run the suite and write a record; exit 3 if incomplete."""
    if run and not resume:
        raise EvalpinError(
            f"`{run}` is given without an option", hint="write --cases PICK, --name NAME or --resume RUN"
        )
    plan = Plan(
        name or Plan().name,
        trials,
        cases or (),
        shard=None if shard is None else read_shard(shard),
        resume=(run or NEWEST) if resume else None,
    )
    project = open_project()
    with working(jobs, timeout, max_calls, max_cost) as controls:
        made = launch(Suite(WorkTree(project)), plan, controls._replace(scheduler=scheduler))
    return show_made(project, made, as_json)


def show_made(project: Project, run: Run, as_json: bool) -> int:
    """Show a record that was just written, and how to fill its gaps."""
    record = run.record
    if "shard" in record["selection"] and not is_complete(record) and not has_gaps(record):
        from evalpin.analysis.summary import summarise
        from evalpin.report.run import run_json

        text = [
            Paragraph("No case to run falls in this shard."),
            Paragraph(Span(f"record: {project.show(run.path)}")),
        ]
        emit(lambda: list(text), lambda: run_json(summarise(run)) | {"complete": True}, as_json)
        return 0
    status = show_run(project, run, as_json)
    if status and has_gaps(record):
        counts = outcome_counts(record)
        graders = (each for case in record["cases"].values() for each in case["graders"].items())
        if any(UNGRADED in letters and name.startswith(CHECK) for name, letters in graders):
            hint = f"correct the check that gave no verdict, then run `evalpin regrade {record['id']}`"
        elif record["source"] in RESUMABLE and record["agent"]["verified"]:
            hint = f"to finish them, run `evalpin run --resume {record['id']}`"
        else:
            hint = "run `evalpin run`" if counts[MISSING] else f"run `evalpin regrade {record['id']}`"
        gaps = counts[MISSING] + counts[UNGRADED]
        print_error(f"{gaps:,} of {counts.total():,} trials have no outcome", hint, "undecided")
    return status
