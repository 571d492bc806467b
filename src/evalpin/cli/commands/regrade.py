from evalpin.calibration.standing import stamp_calibration
from evalpin.cli.commands.run import show_made
from evalpin.cli.parameters import AsJson, Jobs, MaxCalls, MaxCost, Name, RunName
from evalpin.cli.progress import working
from evalpin.git.project import open_project
from evalpin.git.worktree import WorkTree
from evalpin.pins.suite import Suite
from evalpin.runner.run import regrade
from evalpin.runs.store import open_run


def command(
    *,
    run: RunName,
    name: Name = None,
    jobs: Jobs = None,
    max_calls: MaxCalls = None,
    max_cost: MaxCost = None,
    as_json: AsJson = False,
) -> int:
    """Grade a run's stored outputs with today's graders."""
    project = open_project()
    with working(jobs, None, max_calls, max_cost) as controls:
        regraded = regrade(
            Suite(WorkTree(project)), open_run(project, run), name, controls, stamp_calibration
        )
    return show_made(project, regraded, as_json)
