"""Worker processes for one Python function.

A plain function gets a process for each trial in flight, so it need not be thread-safe and a crash costs one
trial. Coroutines share one process until it dies or stalls; then they too get one each.
"""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any, cast

from evalpin.errors import EvalpinError, Undecided
from evalpin.files.text import MAX_BYTES
from evalpin.runner import worker
from evalpin.runner.faults import Again, Crashed, Secrets, Stopped, Unavailable
from evalpin.runner.processes import Children, Place, import_roots, last_words

# As a module, unlike a script, the worker loads from its cached bytecode.
_LAUNCH = (
    "import sys; loader = sys.modules['_frozen_importlib_external'].SourceFileLoader;"
    "__file__ = sys.argv.pop(); exec(loader(__name__, __file__).get_code(__name__))"
)
_ONE_PROCESS = "it did load in another process; if only one can hold its port or database, use --jobs 1"
_IMPORT_SECONDS = 120
# For a coroutine to report its own time-out.
_GRACE_SECONDS = 1
_TICK = 0.05
# Of what a worker prints only the last lines are ever read.
_MOST_NOISE = 8 << 20


class Worker:
    def __init__(self, pool: "Pool") -> None:
        self.pool = pool
        self.alive = True
        # When each call in flight is given up, by its number.
        self.deadlines: dict[int, float] = {}
        self._numbers = itertools.count(1)
        self._lock = threading.Lock()
        # Where a shared worker's replies go.
        self._waiting: dict[int, SimpleQueue[Any]] | None = None
        self._cause, self._late, self._lost = "", False, 0
        self._errors = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        place = pool.place
        self._process = pool.children.start(
            [sys.executable, "-P", "-B", "-c", _LAUNCH, worker.__file__],
            place.root,
            place.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
        )
        self._requests, self._replies = (
            cast(IO[bytes], self._process.stdin),
            cast(IO[bytes], self._process.stdout),
        )
        pool.workers.append(self)
        setup = {
            "root": str(place.root),
            "original": place.original and str(place.original),
            "search": [str(folder) for folder in pool.search],
            "target": pool.target,
        }
        kind, value = self._exchange(0, setup, max(pool.timeout, _IMPORT_SECONDS))
        if kind != "ready":
            cause = {"died": self._cause, "silent": "the import did not finish"}.get(kind, value)
            raise EvalpinError(
                f"{pool.subject} `{pool.target}` cannot be loaded: {Secrets().hide(cause)}",
                hint=_ONE_PROCESS if pool.loads else pool.hint,
            )
        self.is_async, self.file = value

    def share(self) -> None:
        self._waiting = {}
        threading.Thread(target=self._listen, args=(self._waiting,), daemon=True).start()

    def _listen(self, waiting: dict[int, SimpleQueue[Any]]) -> None:
        while reply := worker.receive(self._replies):
            waiting.pop(reply[0]).put(reply)
        self.bury()
        with self._lock:
            self._lost = len(waiting)
            for each in waiting.values():
                each.put(None)

    def bury(self) -> None:
        """Learn why it is gone, and release what it held."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(0.5)
        self.pool.children.end(self._process)
        with self._lock:
            if self.alive:
                self.alive = False
                with suppress(OSError):
                    self._requests.close()
                with self._errors, self._replies:
                    self._cause = f"its process exited with status {self._process.returncode}"
                    self._cause += last_words(self._errors)

    def look(self, now: float) -> None:
        """End it if a call is overdue."""
        if now > min(list(self.deadlines.values()), default=now):
            self._late = True
            self.pool.children.end(self._process)
        with suppress(OSError, ValueError):
            if os.fstat(self._errors.fileno()).st_size > _MOST_NOISE:
                self._errors.truncate(0)

    def _exchange(self, number: int, message: object, timeout: float) -> tuple[str, Any]:
        inbox: SimpleQueue[Any] | None = None
        if self._waiting is not None:
            with self._lock:
                if not self.alive:
                    # It died of another trial, and this one's earlier turns with it.
                    raise Again
                inbox = self._waiting[number] = SimpleQueue()
        self.deadlines[number] = time.monotonic() + timeout
        reply = None
        with suppress(OSError, ValueError):
            worker.send(self._requests, message)
            reply = None if inbox else worker.receive(self._replies)
        reply = inbox.get() if inbox else reply
        del self.deadlines[number]
        if reply is None:
            self.bury()
        if self.pool.children.closed:
            raise Stopped
        if reply is None:
            return "silent" if self._late else "died", None
        if reply[3]:
            self.pool.check_imports(reply[3])
        return reply[1], reply[2]

    def close_when_ended(self) -> None:
        self._process.wait()
        self.bury()

    @property
    def shared(self) -> bool:
        return self._waiting is not None

    @property
    def usable(self) -> bool:
        return self.alive and not self._late

    def call(self, value: object, context: object = None) -> Any:
        pool, number = self.pool, next(self._numbers)
        wait = pool.timeout + _GRACE_SECONDS * self.is_async
        kind, result = self._exchange(number, (number, value, context, pool.timeout), wait)
        if isinstance(result, str) and len(result) > MAX_BYTES:
            raise Crashed(f"returned more than {MAX_BYTES >> 20} MiB")
        if kind == "value":
            return result
        if kind == "json":
            return json.loads(result)
        if kind == "unavailable":
            raise Unavailable(*result)
        if self.shared and (kind == "crowded" or (kind in ("died", "silent") and self._lost != 1)):
            pool.sharing = False
            raise Again
        raise Crashed(
            {"raised": result, "died": self._cause}.get(kind) or f"timed out after {pool.timeout:g} s"
        )


class Pool:
    def __init__(
        self,
        children: Children,
        place: Place,
        *,
        target: str,
        search: list[Path],
        timeout: float,
        subject: str,
        hint: str,
        on_import: Callable[[str, bool], None],
    ) -> None:
        """`on_import` hears of each project file that is imported, and whether it holds the function."""
        self.children, self.place, self.target = children, place, target
        self.search = import_roots(search, target)
        self.timeout, self.subject, self.hint, self._on_import = timeout, subject, hint, on_import
        self.sharing = True
        self.shared: Worker | None = None
        self._idle: list[Worker] = []
        self.loads = False
        self._fault: EvalpinError | None = None
        self._lock = threading.Lock()
        self.workers: list[Worker] = []
        threading.Thread(target=self._keep_time, daemon=True).start()

    def _keep_time(self) -> None:
        while not self.children.closed:
            time.sleep(_TICK)
            now = time.monotonic()
            for each in list(self.workers):
                each.look(now) if each.alive else self.workers.remove(each)
        for each in self._idle:
            each.close_when_ended()

    def _load(self) -> None:
        """The first worker tells whether the function loads, and whether it is a coroutine."""
        with self._lock:
            if self._fault:
                raise self._fault
            if self.loads and not (self.sharing and self.shared and not self.shared.alive):
                return
            try:
                first = self._start()
            except EvalpinError as error:
                self._fault = error
                raise
            self.loads = True
            if first.is_async:
                first.share()
                self.shared = first
            else:
                self._idle.append(first)

    def _take(self) -> Worker:
        self._load()
        if self.sharing and self.shared:
            return self.shared
        with suppress(IndexError):
            while not (idle := self._idle.pop()).usable:
                pass
            return idle
        return self._start()

    def _start(self) -> Worker:
        started = Worker(self)
        file = Path(started.file or "/")
        if (
            not file.is_relative_to(self.place.root)
            or "site-packages" in file.relative_to(self.place.root).parts
        ):
            raise EvalpinError(
                f"{self.subject} `{self.target}` was imported from {started.file}, which is not the pinned code",
                hint="keep its module in the project, under a name that no installed package has",
            )
        self._on_import(file.relative_to(self.place.root).as_posix(), True)
        return started

    def warm_up(self) -> None:
        """Load the function in the background. A fault is raised when it is first called."""

        def load() -> None:
            with suppress(EvalpinError, OSError, Stopped):
                self._load()

        threading.Thread(target=load, daemon=True).start()

    @contextmanager
    def lease(self) -> Iterator[Worker]:
        """A worker for all the turns of one trial."""
        taken = self._take()
        try:
            yield taken
        finally:
            if not taken.shared:
                self._idle.append(taken)

    def check_imports(self, files: list[str]) -> None:
        for file in map(Path, files):
            if not file.is_relative_to(self.place.root):
                raise Undecided(
                    f"{self.subject} of another revision imported {file}, which is today's code",
                    hint="import it by a name that resolves from the project root or src/",
                )
            if file.is_file() and file.stat().st_size:
                self._on_import(file.relative_to(self.place.root).as_posix(), False)
