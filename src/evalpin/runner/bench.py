"""The agents, judges and threads of one command, and their shutdown."""

import os
import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple, Self, TypeVar

from evalpin.errors import EvalpinError
from evalpin.git.worktree import WorkTree
from evalpin.pins.agent import AgentCode
from evalpin.pins.suite import Suite
from evalpin.runner.agents import Agent
from evalpin.runner.checker import Checker
from evalpin.runner.faults import Again, Secrets, Stopped, Unavailable
from evalpin.runner.judges import Judge
from evalpin.runner.limits import Halted, Meter, OutOfTime
from evalpin.runner.processes import Children
from evalpin.runner.workspace import Workspace
from evalpin.runs.ledger import Ledger
from evalpin.suite.settings import Config

T = TypeVar("T")
DEFAULT_JOBS, DEFAULT_RETRIES, MAX_JOBS = 4, 4, 1024
_FIRST_WAIT, _LONGEST_WAIT = 0.25, 60
# After this many calls in a row have used up their retries, the rest fail at once until one succeeds.
_OUTAGES = 4
_TICK, _LOOK_EVERY = 0.1, 2


class Controls(NamedTuple):
    """How the work is done; nothing here changes what is measured. None leaves it to evalpin.toml."""

    jobs: int | None = None
    timeout: float | None = None
    # Hears what is being done, how much of it is finished, and how much there is.
    progress: Callable[[str, int, int], None] | None = None
    max_calls: int | None = None
    max_cost: float | None = None
    # A reading of `time.monotonic()`. At that moment calls in flight are dropped, and a run ends as incomplete.
    deadline: float | None = None
    # The address of a Dask scheduler, whose workers then make a run's calls.
    scheduler: str | None = None
    # With one, the caps hold for all the work done under these controls; without, for each run by itself.
    meter: Meter | None = None


class Bench:
    def __init__(self, config: Config, controls: Controls) -> None:
        settings = config.get("run", {})
        self.controls = controls
        self.jobs = controls.jobs or settings.get("jobs", DEFAULT_JOBS)
        if self.jobs > MAX_JOBS:
            raise EvalpinError(
                f"{self.jobs:,} jobs are over the limit of {MAX_JOBS:,}", hint="ask for fewer, or use --shard"
            )
        self.retries = settings.get("retries", DEFAULT_RETRIES)
        # The calls made, for `agent` and `judge`.
        self.calls: Counter[str] = Counter()
        self.children = Children()
        self.check = Checker()
        agent = config.get("agent", {})
        self.secrets = Secrets(re.findall(r"\$\{?(\w+)", " ".join(agent.get("headers", {}).values())))
        self._git_lock = threading.RLock()
        self._lock = threading.Lock()
        self._workspaces: dict[Suite, Workspace] = {}
        self._judges: dict[tuple[str, str], Judge] = {}
        self._outages: Counter[str] = Counter()
        self._halt = threading.Event()
        self._meter = controls.meter or Meter()
        self._ledgers: set[Ledger] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, fault: object, *_: object) -> None:
        self.close(idle=fault is None)
        self.check.children.close(idle=fault is None)

    def close(self, idle: bool = False) -> None:
        self._halt.set()
        self.children.close(idle)

    def workspace(self, suite: Suite) -> Workspace:
        return self._workspaces.setdefault(suite, Workspace(suite, self.children, self._git_lock))

    def agent(self, code: AgentCode) -> Agent:
        return Agent(code, self.workspace(code.suite), self.controls.timeout)

    def judges(self, suite: Suite, rubrics_from: Suite | None = None) -> dict[str, Judge]:
        """A suite's judges; with `rubrics_from`, reading its text for each rubric that both suites have."""
        rubrics = suite.rubrics | (rubrics_from.rubrics if rubrics_from else {})
        texts: Mapping[str, str] = {name: rubric["text"] for name, rubric in rubrics.items()}
        made = (Judge(files, self.workspace(suite), texts) for files in suite.layout.judges.values())
        return {judge.name: self._judges.setdefault((judge.name, judge.identity), judge) for judge in made}

    def watch(self, ledger: Ledger) -> None:
        """Keep out of a ledger whatever the agents and judges made so far may give once their files are edited."""
        on_disk = [each for each in self._workspaces.values() if isinstance(each.suite.snapshot, WorkTree)]
        ledger.watch(sorted({path for each in on_disk for path in each.in_use}), self.require_unedited)
        self._ledgers.add(ledger)

    def call(self, kind: str, name: str, attempt: Callable[[], T], calls: int = 1) -> T:
        """One paid call of an `agent` or a `judge`, tried again through rate limits and outages.

        Every attempt counts against the caps, since one that failed may have been billed.
        """
        tries, controls = 0, self.controls
        while True:
            self._require_time()
            self._meter.admit(calls, controls.max_calls, controls.max_cost, max(50, 2 * self.jobs))
            try:
                result = attempt()
            except Again:
                continue
            except Unavailable as outage:
                if self._halt.is_set():
                    raise Stopped from None
                if outage.lasting or tries >= self.retries or self._outages[name] >= _OUTAGES:
                    self._outages[name] += 1
                    raise
                # The spread keeps calls that were refused together from coming back together.
                wait = outage.retry_after or _FIRST_WAIT * 2 ** min(tries, 10) * (1 + os.urandom(1)[0] / 1024)
                if self._halt.wait(min(wait, _LONGEST_WAIT)):
                    raise Stopped from None
                tries += 1
            else:
                if self._halt.is_set():
                    # The shutdown may be what ended it.
                    raise Stopped
                self._meter.charge(result)
                with self._lock:
                    self._outages[name] = 0
                    self.calls[kind] += calls
                return result

    def _require_time(self) -> None:
        if self.controls.deadline is not None and time.monotonic() >= self.controls.deadline:
            raise OutOfTime

    def each(self, label: str, items: Iterable[T], total: int, do: Callable[[T], None]) -> None:
        """Do all items, `jobs` at a time. The first error ends the work, once the items in flight are done."""
        if self._halt.is_set():
            self._require_time()
        queue, done = iter(items), 0
        errors: list[BaseException] = []

        def work() -> None:
            nonlocal done
            finished = 0
            try:
                while True:
                    with self._lock:
                        done += finished
                        item = next(queue, None)
                    if item is None or errors or self._halt.is_set():
                        return
                    do(item)
                    finished = 1
            except BaseException as error:
                errors.append(error)

        threads = [threading.Thread(target=work, daemon=True) for _ in range(min(self.jobs, total))]
        report, looked = self.controls.progress, time.monotonic()
        try:
            for thread in threads:
                thread.start()
            for thread in threads:
                while _outlasts(thread, _TICK):
                    if report:
                        report(label, done, total)
                    self._require_time()
                    for ledger in self._ledgers:
                        ledger.confirm(when_due=True)
                    if time.monotonic() - looked > _LOOK_EVERY:
                        self.require_unedited()
                        for ledger in self._ledgers:
                            ledger.sync()
                        looked = time.monotonic()
        except BaseException:
            self.close()
            raise
        self.require_unedited()
        for ledger in self._ledgers:
            ledger.confirm()
        if errors:
            # A real fault says more than the cap that other threads ran into.
            raise min(errors, key=lambda error: isinstance(error, Halted))
        if report and total:
            report(label, done, total)

    def require_unedited(self) -> None:
        for workspace in list(self._workspaces.values()):
            if edited := workspace.edited():
                raise EditedMeanwhile(
                    f"{edited[0]} changed during the run, so the pins would not say what ran",
                    hint="run again; if the agent writes that file, make git ignore it or narrow [agent] paths",
                )


def _outlasts(thread: threading.Thread, seconds: float) -> bool:
    thread.join(seconds)
    return thread.is_alive()


class EditedMeanwhile(Halted):
    """Pinned code was written to while it ran."""
