from typing import Annotated

from evalpin.analysis.bisect import MOST_CASES, SCREEN_TRIALS, bisect
from evalpin.cli.output import emit
from evalpin.cli.parameters import Argument, AsJson, Format, Jobs, MaxCalls, MaxCost, Option, Timeout
from evalpin.cli.progress import working
from evalpin.git.project import open_project
from evalpin.git.worktree import WorkTree
from evalpin.pins.search import suite_named
from evalpin.pins.suite import Suite
from evalpin.report.bisect import bisect_document, bisect_json


def command(
    *,
    good: Annotated[str, Argument("A revision, or a run, at which the cases passed.", "GOOD")],
    bad: Annotated[str, Argument("A later one at which they fail. Default: HEAD.", "[BAD]")] = "HEAD",
    case: Annotated[
        list[str] | None, Option("A case in question. Default: all, the score.", metavar="ID")
    ] = None,
    tag: Annotated[list[str] | None, Option("The cases with this tag.", metavar="TAG")] = None,
    cases: Annotated[list[str] | None, Option("A group, file, tag or id.", metavar="PICK")] = None,
    suite: Annotated[
        str | None,
        Option("The suite to hold fixed: a revision, or v36. Default: the work tree.", metavar="REV"),
    ] = None,
    trials: Annotated[
        int, Option("Trials at GOOD and BAD that tell which of several cases dropped.", metavar="N", min=1)
    ] = SCREEN_TRIALS,
    everything: Annotated[bool, Option(f"Trace every case that dropped, not {MOST_CASES}.", "--all")] = False,
    jobs: Jobs = None,
    timeout: Timeout = None,
    max_calls: MaxCalls = None,
    max_cost: MaxCost = None,
    form: Format = "text",
    as_json: AsJson = False,
) -> int:
    """Find the agent commit that broke a case or the score.

    Exit 3 if no single commit can be named.
    """
    project = open_project()
    fixed = suite_named(project, suite) if suite else Suite(WorkTree(project))
    pick = [*(f"id:{name}" for name in case or ()), *(f"tag:{name}" for name in tag or ()), *(cases or ())]
    with working(jobs, timeout, max_calls, max_cost) as controls:
        result = bisect(fixed, good, bad, pick, controls, trials, None if everything else MOST_CASES)
    emit(lambda: bisect_document(result), lambda: bisect_json(result), as_json, form)
    return 0 if result.commit else 3
