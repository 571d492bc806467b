"""What a step is compared with, brought to the suite that the step ran on."""

from collections.abc import Iterator
from functools import cached_property

from evalpin.analysis.launch import launch
from evalpin.analysis.trees import replayed_agent, suite_of
from evalpin.errors import EvalpinError, Undecided
from evalpin.gates.crossing import cross, is_foreign, judges_in
from evalpin.gates.outcomes import Counted
from evalpin.gates.releases import last_release
from evalpin.gates.stages import LAST_RELEASE
from evalpin.git.stored import Commit, at_revision
from evalpin.pins.agent import AgentCode
from evalpin.pins.suite import Suite
from evalpin.runner.agents import Agent
from evalpin.runner.bench import Bench, Controls
from evalpin.runner.plan import Assignment, Plan
from evalpin.runs.record import Header, Record
from evalpin.runs.scores import is_complete
from evalpin.runs.stamp import describe_run
from evalpin.runs.store import Listed, Run, find_run, list_runs, private_folder, read_run, save_run


class NoBaseline(Undecided):
    """There is nothing to compare with, as before the first release."""


class Baseline:
    """A revision or a run, for comparison with `run`."""

    def __init__(
        self, today: Suite, name: str, run: Run, before_head: bool = False, revision: bool = False
    ) -> None:
        self.project, self.name, self.run = today.project, name, run
        self.is_release = name == LAST_RELEASE and not revision
        self.named = None if revision or self.is_release else find_run(self.project, name)
        self.tree: Suite | None = None
        if self.is_release:
            if not (release := last_release(today, before_head)):
                raise NoBaseline(
                    f"there is no earlier release (a tag like `{today.config.get('release', {}).get('tags', 'v1.0')}`)",
                    hint="if there is, run `git fetch --tags`, or set `tags` under [release] in evals/evalpin.toml",
                )
            self.name = release.tag
            self._open(Commit(self.project, release.commit, release.tag))
        elif not self.named:
            self._open(at_revision(self.project, name))

    def _open(self, commit: Commit) -> None:
        if not commit.paths("evals/pins.lock"):
            raise NoBaseline(
                f"`{self.name}` is from before evalpin", hint="later revisions will have a baseline"
            )
        try:
            self.tree = Suite(commit)
            _ = self.tree.pins, self.identity
        except Undecided:
            raise
        except EvalpinError as error:
            raise NoBaseline(f"the suite at `{self.name}` does not load: {error.message}") from None

    @cached_property
    def header(self) -> Header:
        """Of its agent."""
        if known := self.named or self.recorded:
            return known.record
        assert self.tree
        return describe_run(AgentCode(self.tree), self.name, "gate", {"pick": [], "partial": True}, 1)

    @property
    def identity(self) -> str:
        """The same in every clone."""
        return AgentCode(self.tree).code if self.tree else self.header["id"]

    @cached_property
    def _runs(self) -> list[Listed]:
        """The complete runs of its agent, the likeliest first."""
        listing = [
            run
            for run in list_runs(self.project, private=True).runs
            if run.complete and run.header["id"] != self.run.record["id"]
        ]
        if not self.tree:
            return [run for run in listing if self.named and self.named.record["id"] in run.header["reused"]]
        code, own = AgentCode(self.tree), private_folder(self.project)
        parts, commit = code.parts(), getattr(self.tree.snapshot, "sha", None)

        def fits(run: Listed) -> bool:
            header = run.header
            if header["agent"]["parts"]["code"] != parts["code"]:
                return False
            if not code.in_tree:
                return code.verified and header["commit"] == commit and not header["uncommitted"]
            # A committed record says how a revision ran then; a private one must be of today's environment.
            return header["agent"]["parts"] == parts or run.path.parent != own or bool(header["reused"])

        # Against the release as it was first measured, a slow drift shows; against last night's run it does not.
        return list(filter(fits, listing if self.is_release else reversed(listing)))

    def _on(self, pin: str) -> Iterator[Listed]:
        return (run for run in self._runs if run.header["pins"]["suite"] == pin)

    @cached_property
    def recorded(self) -> Run | None:
        """Its run on the whole of its own suite."""
        if not self.tree:
            return self.named
        whole = (run for run in self._on(self.tree.pins["suite"]) if not run.header["selection"]["partial"])
        return next((read_run(self.project, run.path) for run in whole), None)

    def _alike(self, old: Record, cases: Counted) -> list[str]:
        """Those of these cases that `old` measured as the run did."""
        new = self.run.record
        if any(old["pins"][part] != new["pins"][part] for part in ("judges", "rubrics")):
            return []
        return [
            name
            for name, graders in cases.items()
            if name in old["cases"]
            and name in new["cases"]
            and old["cases"][name]["digests"][:2] == new["cases"][name]["digests"][:2]
            and set(old["cases"][name].get("omitted", ())).isdisjoint(graders)
        ]

    def known(self, cases: Counted) -> Record | None:
        """What is recorded of these cases, as far as it applies."""
        run = self.at_hand(cases) or self.recorded
        if not run:
            return None
        return {
            **run.record,
            "cases": {name: run.record["cases"][name] for name in self._alike(run.record, cases)},
        }

    def at_hand(self, cases: Counted) -> Run | None:
        """A record that needs no call to be compared on these cases."""

        def candidates() -> Iterator[Run]:
            yield from [self.recorded] if self.recorded else []
            yield from (
                read_run(self.project, run.path) for run in self._on(self.run.record["pins"]["suite"])
            )

        return next((run for run in candidates() if len(self._alike(run.record, cases)) == len(cases)), None)

    def summon(self, bench: Bench) -> Agent:
        if self.tree and not self.recorded:
            if not AgentCode(self.tree).in_tree:
                raise Undecided(
                    f"the agent at {self.name} is a service, which cannot be run as it was then",
                    hint="commit a run that was recorded then, or set `start` under [agent] in evals/evalpin.toml",
                )
            return bench.agent(AgentCode(self.tree))
        code = self.tree and AgentCode(self.tree)
        if code and code.in_tree and code.parts() == self.header["agent"]["parts"]:
            # The work tree may have the same pin and still differ, in a file that `paths` leaves out.
            return bench.agent(code)
        return replayed_agent(self.project, self.header, bench)

    def brought(self, cases: Counted, controls: Controls) -> Run:
        """Its agent's results on these cases of the run's suite. Only what its records lack is run."""
        if found := self.at_hand(cases):
            return found
        new, old = self.run.record, self.recorded
        if is_foreign(new):
            return self._of_another_tool(cases, controls)
        wanted = {
            name: Assignment(len(new["cases"][name]["outcomes"]), judges_in(graders))
            for name, graders in cases.items()
        }
        try:
            suite = suite_of(self.project, new)
            record = cross(self.header, self.summon, suite, wanted, controls, old and old.record)
        except Undecided as error:
            if type(error) is Undecided and old and self._alike(old.record, cases):
                return old
            raise
        record["name"] = self.name
        return (
            save_run(self.project, record, private=True)
            if is_complete(record)
            else Run(self.run.path, record)
        )

    def _of_another_tool(self, cases: Counted, controls: Controls) -> Run:
        old = self.recorded
        if not old and self.tree and "harness" in self.tree.config:
            old = launch(self.tree, Plan(self.name, self.run.record["trials"], private=True), controls)
        if not old:
            raise Undecided(
                f"no run is recorded for `{self.name}`",
                hint=f"run your tool there, then `evalpin record FILE --at {self.name}`",
            )
        if not self._alike(old.record, cases):
            raise Undecided(
                f"`{self.name}` was graded by other judges or on other cases, and only your tool can grade it again",
                hint=f"run `evalpin attribute {old.record['id']} {self.run.record['id']}`",
            )
        return old


def previous_run(today: Suite, run: Run, stage: str) -> Run | None:
    """The last run like this one, from which a step with no baseline tells a drop."""
    record = run.record
    alike = [
        other
        for other in list_runs(today.project).runs
        if other.complete
        and other.header["created"] < record["created"]
        and all(other.header["pins"][part] == record["pins"][part] for part in ("judges", "rubrics"))
        and (other.header["selection"].get("stage") == stage or not other.header["selection"]["partial"])
    ]
    return read_run(today.project, alike[-1].path) if alike else None
