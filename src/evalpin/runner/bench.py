"""The agents, judges and threads of one command, and their shutdown."""

import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple, Self, TypeVar

from evalpin.errors import Undecided
from evalpin.pins.agent import AgentCode
from evalpin.pins.suite import Suite
from evalpin.runner.agents import Agent
from evalpin.runner.faults import Again, Secrets, Stopped, Unavailable
from evalpin.runner.judges import Judge
from evalpin.runner.processes import Children
from evalpin.runner.workspace import Workspace
from evalpin.suite.settings import Config

T = TypeVar("T")
DEFAULT_JOBS, DEFAULT_RETRIES = 4, 4
_FIRST_WAIT, _LONGEST_WAIT = 0.25, 60
# After this many calls in a row have used up their retries, the rest fail at once until one succeeds.
_OUTAGES = 4


class Controls(NamedTuple):
    """How the work is done; nothing here changes what is measured. None leaves it to evalpin.toml."""

    jobs: int | None = None
    timeout: float | None = None
    # Hears what is being done, how much of it is finished, and how much there is.
    progress: Callable[[str, int, int], None] | None = None
    max_calls: int | None = None
    max_cost: float | None = None


class Bench:
    def __init__(self, config: Config, controls: Controls) -> None:
        settings = config.get("run", {})
        self.controls = controls
        self.jobs = controls.jobs or settings.get("jobs", DEFAULT_JOBS)
        self.retries = settings.get("retries", DEFAULT_RETRIES)
        # The calls made, for `agent` and `judge`.
        self.calls: Counter[str] = Counter()
        self.children = Children()
        agent = config.get("agent", {})
        self.secrets = Secrets(re.findall(r"\$\{?(\w+)", " ".join(agent.get("headers", {}).values())))
        self._git_lock = threading.RLock()
        self._lock = threading.Lock()
        self._workspaces: dict[Suite, Workspace] = {}
        self._judges: dict[tuple[str, str], Judge] = {}
        self._outages: Counter[str] = Counter()
        self._halt = threading.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._halt.set()
        self.children.close()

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

    def call(self, kind: str, name: str, attempt: Callable[[], T], calls: int = 1) -> T:
        """One paid call of an `agent` or a `judge`, tried again through rate limits and outages."""
        tries = 0
        while True:
            try:
                result = attempt()
            except Again:
                continue
            except Unavailable as outage:
                if outage.lasting or tries >= self.retries or self._outages[name] >= _OUTAGES:
                    self._outages[name] += 1
                    raise
                if self._halt.wait(min(outage.retry_after or _FIRST_WAIT * 2**tries, _LONGEST_WAIT)):
                    raise Stopped from None
                tries += 1
            else:
                with self._lock:
                    self._outages[name] = 0
                    self.calls[kind] += calls
                return result

    def each(self, label: str, items: Iterable[T], total: int, do: Callable[[T], None]) -> None:
        """Do all items, `jobs` at a time. The first error ends the work, once the items in flight are done."""
        queue, done = iter(items), 0
        errors: list[BaseException] = []

        def work() -> None:
            nonlocal done
            try:
                while True:
                    with self._lock:
                        item = next(queue, None)
                    if item is None or errors or self._halt.is_set():
                        return
                    do(item)
                    with self._lock:
                        done += 1
            except BaseException as error:
                errors.append(error)

        threads = [threading.Thread(target=work, daemon=True) for _ in range(min(self.jobs, total))]
        for thread in threads:
            thread.start()
        report, checked = self.controls.progress, time.monotonic()
        for thread in threads:
            while thread.is_alive():
                thread.join(0.1)
                if report:
                    report(label, done, total)
                if time.monotonic() - checked > 2:
                    self.require_unedited()
                    checked = time.monotonic()
        if errors:
            raise errors[0]
        self.require_unedited()

    def require_unedited(self) -> None:
        for workspace in self._workspaces.values():
            if edited := workspace.edited():
                raise EditedMeanwhile(
                    f"{edited[0]} changed during the run, so the pins would not say what ran",
                    hint="run again; if the agent writes that file, make git ignore it or narrow [agent] paths",
                )


class EditedMeanwhile(Undecided):
    """Pinned code was written to while it ran."""
