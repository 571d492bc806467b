"""Finding the files that a run was made from, by their pins."""

from collections.abc import Iterable, Iterator
from itertools import chain

from evalpin.errors import EvalpinError, Undecided
from evalpin.git.project import Project
from evalpin.git.snapshot import Snapshot
from evalpin.git.worktree import WorkTree
from evalpin.pins.agent import AgentCode
from evalpin.pins.digests import file_digests
from evalpin.pins.drift import Changes, changes
from evalpin.pins.search import commits, find_suite, present
from evalpin.pins.suite import Suite
from evalpin.runner.agents import Agent
from evalpin.runner.bench import Bench
from evalpin.runs.record import Header
from evalpin.runs.store import list_runs

# How far back an agent is looked for once its own commit is gone.
_RECENT_COMMITS = 500


def suite_of(project: Project, run: Header) -> Suite:
    return find_suite(project, run["pins"]["suite"], (run["uncommitted"], run["commit"]))


def _with_code(snapshots: Iterable[Snapshot], code: str) -> AgentCode | None:
    for snapshot in snapshots:
        try:
            agent = AgentCode(Suite(snapshot))
            if agent.code == code:
                return agent
        except EvalpinError:
            continue
    return None


def _likely(project: Project, run: Header) -> Iterator[Snapshot]:
    yield WorkTree(project)
    yield from present(project, (run["uncommitted"], run["commit"]))
    code = run["agent"]["parts"]["code"]
    same = [
        other.header
        for other in list_runs(project, private=True).runs
        if other.header["agent"]["parts"]["code"] == code
    ]
    yield from present(project, (sha for other in same for sha in (other["uncommitted"], other["commit"])))


def agent_code_of(project: Project, run: Header) -> AgentCode:
    def history() -> Iterator[Snapshot]:
        yield from commits(project, f"-{_RECENT_COMMITS}")

    if found := _with_code(chain(_likely(project, run), history()), run["agent"]["parts"]["code"]):
        return found
    raise Undecided(
        f"no commit in this clone holds the agent of run `{run['name']}`",
        hint=project.repository.fetch_hint(),
    )


def replayed_agent(project: Project, run: Header, bench: Bench) -> Agent:
    """The very agent of a run, or a refusal: today's agent never answers in its place."""
    name = run["name"]
    if not run["agent"]["verified"]:
        raise Undecided(
            f"the agent of run `{name}` is a service whose version is unknown, so it cannot be asked again",
            hint="set `start` or `version_url` under [agent] in evals/evalpin.toml, then run both sides again",
        )
    code = agent_code_of(project, run)
    agent = bench.agent(code)
    now, then = code.parts(agent.service_version()), run["agent"]["parts"]
    if now["env"] != then["env"]:
        raise Undecided(
            f"run `{name}` was made with other values of {', '.join(code.settings.get('env', []))}",
            hint="set them as they were, then try again",
        )
    if now["service"] != then["service"]:
        raise Undecided(
            f"the service is no longer the version of run `{name}`", hint="deploy that version, or run again"
        )
    return agent


def borrowed_changes(project: Project, a: Header, b: Header) -> list[str]:
    """The graders' files outside their own folders that differ between two runs, where both suites are at hand."""
    try:
        old, new = (
            file_digests(suite.snapshot, suite.layout.borrowed)
            for suite in (suite_of(project, a), suite_of(project, b))
        )
    except EvalpinError:
        return []
    return changes(old, new).edited


def agent_changes(project: Project, a: Header, b: Header) -> Changes | None:
    """The agent's files that differ between two runs, where both trees are at hand."""
    if a["agent"]["parts"]["code"] == b["agent"]["parts"]["code"]:
        return Changes([], [], [])
    old, new = (_with_code(_likely(project, run), run["agent"]["parts"]["code"]) for run in (a, b))
    return changes(old.files, new.files) if old and new else None
