from typing import Annotated

from evalpin.analysis.launch import launch
from evalpin.cli.commands.show import show_run
from evalpin.cli.parameters import AsJson, Jobs, Name, Option, Timeout, Trials
from evalpin.cli.progress import working
from evalpin.git.project import open_project
from evalpin.git.worktree import WorkTree
from evalpin.pins.suite import Suite
from evalpin.runner.plan import Plan


def command(
    *,
    cases: Annotated[
        list[str] | None,
        Option("Only this group, file, tag or id; may be repeated. `tag:x` says which.", metavar="PICK"),
    ] = None,
    trials: Trials = None,
    name: Name = None,
    jobs: Jobs = None,
    timeout: Timeout = None,
    as_json: AsJson = False,
) -> int:
    """Run the suite and write a record; exit 3 if it is incomplete."""
    project = open_project()
    with working(jobs, timeout) as controls:
        run = launch(Suite(WorkTree(project)), Plan(name or "run", trials, cases or ()), controls)
    return show_run(project, run, as_json)
