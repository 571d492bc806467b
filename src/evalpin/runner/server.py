"""The service that `start` launches from the pinned files, and launches again when a trial takes it down."""

import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

from evalpin.errors import EvalpinError, Undecided
from evalpin.runner.faults import Again, Crashed, Secrets, Stopped, Unavailable
from evalpin.runner.processes import last_words
from evalpin.runner.workspace import Workspace, moved
from evalpin.suite.settings import CONFIG, AgentSettings

_START_SECONDS, _DYING_SECONDS = 60, 0.5


class TimedOut(Crashed):
    """A request got no answer in time."""


class Unreachable(Unavailable):
    """A connection failed or broke."""


class _Launch:
    def __init__(self, settings: AgentSettings, workspace: Workspace) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            free = str(probe.getsockname()[1])
        self.url = settings["url"].replace("{port}", free)
        # When the latest trial that got an answer had begun, and how many were in flight at the end.
        self.answered, self.lost = 0.0, 0
        address = urlsplit(self.url).netloc
        if self._listening():
            raise Undecided(
                f"something already listens at {address} in place of the pinned agent",
                hint=f"stop it, or write `{{port}}` for the port in `url` and `start` in {CONFIG}",
            )
        place, children = workspace.place(), workspace.children
        command = [moved(word, place).replace("{port}", free) for word in settings["start"]]
        self._log: Path = children.folder() / "log"
        with self._log.open("ab") as log:
            self.process = children.start(
                command, place.root, place.env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        children.services.add(self.process)
        deadline = time.monotonic() + _START_SECONDS
        while not self._listening():
            if children.closed:
                raise Stopped
            if self.process.poll() or time.monotonic() > deadline:
                raise EvalpinError(
                    f"`start` did not bring up {address}{Secrets().hide(self.last_words())}",
                    hint=f"correct `start` or `url` in {CONFIG}",
                )
            time.sleep(0.02)

    def last_words(self) -> str:
        with self._log.open("rb") as log:
            return last_words(log)

    def _listening(self) -> bool:
        try:
            address = urlsplit(self.url)
            port = address.port or (443 if address.scheme == "https" else 80)
            socket.create_connection((address.hostname, port), 1).close()
        except OSError:
            return False
        except ValueError:
            raise EvalpinError(f"{CONFIG}: `url` is not valid", hint="correct it") from None
        return True

    def died(self) -> bool:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(_DYING_SECONDS)
        return self.process.returncode is not None and not self._listening()


class Server:
    """Trials share it. Those that were in flight when it went down are tried again one at a time."""

    def __init__(self, settings: AgentSettings, workspace: Workspace, timeout: float) -> None:
        self._settings, self._workspace, self._timeout = settings, workspace, timeout
        self._launch: _Launch | None = None
        self._fault: EvalpinError | None = None
        self._turn = threading.Condition()
        self._visitors = 0
        # The threads whose trial must have the service to itself, and whether one of them has it now.
        self._suspects: set[int] = set()
        self._waiting, self._alone = 0, False

    def _enter(self) -> _Launch:
        with self._turn:
            suspect = threading.get_ident() in self._suspects
            self._suspects.discard(threading.get_ident())
            self._waiting += suspect
            self._turn.wait_for(lambda: not self._visitors if suspect else not (self._alone or self._waiting))
            self._waiting -= suspect
            self._turn.notify_all()
            if self._fault:
                raise self._fault
            try:
                self._launch = self._launch or _Launch(self._settings, self._workspace)
            except EvalpinError as error:
                self._fault = error
                raise
            self._visitors, self._alone = self._visitors + 1, suspect
            self._launch.lost += 1
            return self._launch

    @contextmanager
    def visit(self) -> Iterator[str]:
        """The URL for all the turns of one trial."""
        launch, began = self._enter(), time.monotonic()
        try:
            yield launch.url
            launch.answered = max(launch.answered, began)
        except (TimedOut, Unreachable) as fault:
            # A service is not stuck if it answered a trial that began while this request was already waiting.
            sent = time.monotonic() - self._timeout
            down = launch.died() if isinstance(fault, Unreachable) else launch.answered < sent
            with self._turn:
                if launch is self._launch:
                    if not down:
                        raise
                    self._launch = None
                    self._workspace.children.end(launch.process)
                if self._workspace.children.closed:
                    raise Stopped from None
                if launch.lost > 1:
                    self._suspects.add(threading.get_ident())
                    raise Again from None
            if isinstance(fault, TimedOut):
                raise
            raise Crashed(
                f"the service exited with status {launch.process.returncode}{launch.last_words()}"
            ) from None
        finally:
            with self._turn:
                self._visitors, self._alone = self._visitors - 1, False
                launch.lost -= launch is self._launch
                self._turn.notify_all()
