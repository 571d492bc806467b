"""Worker processes for one Python function.

A plain function gets a process for each trial in flight, so it need not be thread-safe and a crash costs one
trial. Coroutines share one process until it dies or stalls; then they too get one each.
"""

import itertools
import json
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO, Any, cast

from evalpin.errors import EvalpinError, Undecided
from evalpin.runner import worker
from evalpin.runner.faults import Again, Crashed, Stopped, Unavailable
from evalpin.runner.processes import Children, Place, last_words

_IMPORT_SECONDS = 120
# For a coroutine to report its own time-out.
_GRACE_SECONDS = 1
_DIED: Any = (0, "died", None, [])


class Worker:
    def __init__(self, pool: "Pool") -> None:
        self.pool = pool
        self.alive = True
        # How many calls were in flight when it died.
        self._lost = 0
        self._lock = threading.Lock()
        self._numbers = itertools.count(1)
        self._waiting: dict[int, SimpleQueue[Any]] = {}
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        place = pool.place
        self._process = pool.children.start(
            [sys.executable, "-P", "-B", worker.__file__],
            place.root,
            place.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
        )
        self._cause = ""
        setup = {
            "root": str(place.root),
            "original": place.original and str(place.original),
            "search": [str(folder) for folder in pool.search],
            "target": pool.target,
        }
        threading.Thread(target=self._listen, daemon=True).start()
        kind, value = self._exchange(0, setup, max(pool.timeout, _IMPORT_SECONDS))
        if kind != "ready":
            cause = {"died": self._cause, "silent": "the import did not finish"}.get(kind, value)
            raise EvalpinError(f"{pool.subject} `{pool.target}` cannot be loaded: {cause}", hint=pool.hint)
        self.is_async, self.file = value

    def _listen(self) -> None:
        with cast(IO[bytes], self._process.stdout) as replies, self._errors:
            while reply := worker.receive(replies):
                with self._lock:
                    waiting = self._waiting.pop(reply[0], None)
                if waiting:
                    waiting.put(reply)
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(0.5)
            self.pool.children.end(self._process)
            self._cause = (
                f"its process exited with status {self._process.returncode}{last_words(self._errors)}"
            )
        with self._lock:
            self.alive, self._lost = False, len(self._waiting)
            for waiting in self._waiting.values():
                waiting.put(_DIED)
        with suppress(OSError):
            cast(IO[bytes], self._process.stdin).close()

    def _exchange(self, number: int, message: object, timeout: float) -> tuple[str, Any]:
        waiting: SimpleQueue[Any] = SimpleQueue()
        with self._lock:
            if self.alive:
                self._waiting[number] = waiting
            else:
                waiting.put(_DIED)
        with suppress(OSError, ValueError):
            worker.send(cast(IO[bytes], self._process.stdin), message)
        try:
            _, kind, value, imported = waiting.get(timeout=timeout)
        except Empty:
            self.pool.children.end(self._process)
            waiting.get()
            self.alive = False
            kind, value, imported = "silent", None, []
        if self.pool.children.closed:
            raise Stopped
        self.pool.check_imports(imported)
        return kind, value

    def call(self, value: object, context: object = None) -> Any:
        pool, number = self.pool, next(self._numbers)
        shared = pool.shared is self
        wait = pool.timeout + _GRACE_SECONDS * self.is_async
        kind, result = self._exchange(number, (number, value, context, pool.timeout), wait)
        if kind == "value":
            return result
        if kind == "json":
            return json.loads(result)
        if kind in ("unavailable", "refused"):
            raise Unavailable(result, lasting=kind == "refused")
        if shared and (kind == "crowded" or (kind in ("died", "silent") and self._lost != 1)):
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
        self.children, self.place, self.target, self.search = children, place, target, search
        self.timeout, self.subject, self.hint, self._on_import = timeout, subject, hint, on_import
        self.sharing = True
        self.shared: Worker | None = None
        self._idle: list[Worker] = []
        self._loads = False
        self._fault: EvalpinError | None = None
        self._lock = threading.Lock()

    def _take(self) -> Worker:
        with self._lock:
            if self._fault:
                raise self._fault
            if not self._loads or (self.sharing and self.shared and not self.shared.alive):
                # The first worker tells whether the function loads, and whether it is a coroutine.
                try:
                    first = self._start()
                except EvalpinError as error:
                    self._fault = error
                    raise
                self._loads = True
                if not first.is_async:
                    return first
                self.shared = first
            if self.sharing and self.shared:
                return self.shared
            while self._idle:
                if (idle := self._idle.pop()).alive:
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

    @contextmanager
    def lease(self) -> Iterator[Worker]:
        """A worker for all the turns of one trial."""
        taken = self._take()
        try:
            yield taken
        finally:
            if taken is not self.shared:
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
