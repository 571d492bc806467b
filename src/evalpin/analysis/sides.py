"""What a user names as a side of a comparison: a run, or a revision that has or needs one."""

from evalpin.analysis.scope import selection_key
from evalpin.errors import EvalpinError, Undecided
from evalpin.git.project import Project
from evalpin.git.stored import Commit, at_revision
from evalpin.git.worktree import WorkTree
from evalpin.pins.agent import AgentCode
from evalpin.pins.suite import Suite
from evalpin.runs.store import Listed, Run, find_run, list_runs, open_run, private_folder, read_run

WORK_TREE = "."
# A suite stands for a run that is still to be made.
Side = Run | Suite


def recorded_run(suite: Suite) -> Run | None:
    """The newest complete run of all of this tree's suite on this tree's agent."""
    project, snapshot, code = suite.project, suite.snapshot, AgentCode(suite)
    commit = snapshot.sha if isinstance(snapshot, Commit) else None
    parts = code.parts()

    def made_here(run: Listed) -> bool:
        return commit is not None and run.header["commit"] == commit and not run.header["uncommitted"]

    def fits(run: Listed) -> bool:
        header = run.header
        if (
            not run.complete
            or header["selection"]["partial"]
            or header["pins"]["suite"] != suite.pins["suite"]
        ):
            return False
        if header["agent"]["parts"]["code"] != parts["code"]:
            return False
        if not code.in_tree:
            # Equal files say nothing about a service.
            return code.verified and made_here(run)
        # A committed record says how a revision ran then; anything else must be of today's environment.
        return header["agent"]["parts"] == parts or (
            commit is not None and run.path.parent != private_folder(project)
        )

    fitting = [run for run in list_runs(project, private=True).runs if fits(run)]
    best = [run for run in fitting if made_here(run)] or fitting
    return read_run(project, best[-1].path) if best else None


def side_of(suite: Suite) -> Side:
    if run := recorded_run(suite):
        return run
    if isinstance(suite.snapshot, Commit) and not AgentCode(suite).in_tree:
        raise Undecided(
            f"the agent at {suite.snapshot.name} is a service, which cannot be run as it was then",
            hint="name a run that was recorded then, or set `start` under [agent] in evals/evalpin.toml",
        )
    return suite


def open_side(project: Project, name: str) -> Side:
    if name == WORK_TREE:
        return side_of(Suite(WorkTree(project)))
    if run := find_run(project, name):
        return run
    if name == "latest" or name.endswith(".json"):
        return open_run(project, name)
    try:
        commit = at_revision(project, name)
    except Undecided:
        raise
    except EvalpinError as error:
        names = sorted({run.header["name"] for run in list_runs(project).runs})
        hint = f"the runs are {', '.join(names[-10:])}; for a revision, {error.hint}" if names else error.hint
        raise EvalpinError(f"`{name}` is neither a run nor a revision", hint=hint) from None
    return side_of(Suite(commit))


def open_sides(project: Project, a: str | None, b: str | None) -> tuple[Side, Side]:
    """Without B: the newest run if A is an older run, else the work tree. Without A: the last two runs."""
    if a is None:
        return last_two(project)
    first = open_side(project, a)
    if b is None:
        named, newest = find_run(project, a), find_run(project, "latest")
        b = "latest" if named and newest and named.path != newest.path else WORK_TREE
    return first, open_side(project, b)


def last_two(project: Project) -> tuple[Run, Run]:
    """The last two complete runs of one selection."""
    listing = list_runs(project)
    later: dict[object, Listed] = {}
    for run in reversed(listing.runs):
        if run.complete and (newer := later.setdefault(selection_key(run.header), run)) is not run:
            for error in listing.damaged:
                if error.message.partition(".json")[0].rpartition("/")[2][:10] >= run.path.name[:10]:
                    raise error
            return read_run(project, run.path), read_run(project, newer.path)
    raise EvalpinError(
        "there are no two complete runs of the same cases",
        hint="run `evalpin run` before and after a change, or name revisions: `evalpin attribute HEAD~1 HEAD`",
    )
