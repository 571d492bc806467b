from typing import Annotated

from evalpin.cli.output import emit
from evalpin.cli.parameters import Argument, AsJson, Format, Jobs, MaxCalls, MaxCost, Option, Timeout, Trials
from evalpin.cli.progress import working
from evalpin.gates.noise import audit_gates
from evalpin.git.project import open_project
from evalpin.git.worktree import WorkTree
from evalpin.pins.suite import Suite
from evalpin.report.noise import noise_document, noise_json


def command(
    *,
    stage: Annotated[str | None, Argument("A stage of evals/gates.yml. Default: all.", "[STAGE]")] = None,
    run: Annotated[bool, Option("First run the suite twice on the work tree, and record both runs.")] = False,
    trials: Trials = None,
    jobs: Jobs = None,
    timeout: Timeout = None,
    max_calls: MaxCalls = None,
    max_cost: MaxCost = None,
    form: Format = "text",
    as_json: AsJson = False,
) -> int:
    """Say how often each gate would block an innocent change."""
    suite = Suite(WorkTree(open_project()))
    with working(jobs, timeout, max_calls, max_cost) as controls:
        rows = audit_gates(suite, stage, controls if run else None, trials)
    emit(lambda: noise_document(rows), lambda: noise_json(rows), as_json, form)
    return 3 if rows and not any(row.odds for row in rows) else 0
