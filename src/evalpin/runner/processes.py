"""Child processes and temporary folders that do not outlive their owner."""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

from evalpin.errors import EvalpinError
from evalpin.files.text import MAX_BYTES
from evalpin.runner import guardian
from evalpin.runner.faults import Crashed, Stopped, Unavailable

# sysexits.h: try again later.
_TEMPORARY_FAILURE = 75
if sys.platform == "win32":
    _OWN_GROUP: dict[str, Any] = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
else:
    _OWN_GROUP: dict[str, Any] = {"start_new_session": True}


class Place(NamedTuple):
    """Where a snapshot's code runs."""

    root: Path
    env: dict[str, str]
    # The project's own root, where `root` is a temporary copy.
    original: Path | None


class Children:
    def __init__(self) -> None:
        self.closed = False
        self._lock = threading.RLock()
        self._processes: set[subprocess.Popen[bytes]] = set()
        self._guardian: subprocess.Popen[bytes] | None = None
        self._folder: Path | None = None

    def _tell(self, line: str) -> None:
        if self._guardian is None:
            self._guardian = subprocess.Popen(
                [sys.executable, "-I", "-S", guardian.__file__],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                bufsize=0,
                **_OWN_GROUP,
            )
        with suppress(OSError):
            cast(IO[bytes], self._guardian.stdin).write(os.fsencode(line) + b"\n")

    def folder(self) -> Path:
        """A new, empty folder."""
        with self._lock:
            if self.closed:
                raise Stopped
            if self._folder is None:
                self._folder = Path(tempfile.gettempdir()).resolve() / f"evalpin-{os.urandom(8).hex()}"
                self._tell(f"+d{self._folder}")
                self._folder.mkdir(mode=0o700)
            return Path(tempfile.mkdtemp(dir=self._folder))

    def start(
        self, command: Sequence[str], cwd: Path, env: dict[str, str], **streams: Any
    ) -> subprocess.Popen[bytes]:
        # Windows finds neither `npx.cmd` nor a path relative to `cwd` by itself.
        program = shutil.which(str(cwd / command[0]) if os.path.dirname(command[0]) else command[0])
        if program is None:
            raise EvalpinError(
                f"the program `{command[0]}` was not found, or is not executable",
                hint='install it, or correct the command; it is a list such as ["node", "agent.js"]',
            )
        process = subprocess.Popen([program, *command[1:]], cwd=cwd, env=env, **streams, **_OWN_GROUP)
        with self._lock:
            if self.closed:
                guardian.kill_tree(process.pid)
                raise Stopped
            self._processes.add(process)
            self._tell(f"+p{process.pid}")
        return process

    def end(self, process: subprocess.Popen[bytes]) -> None:
        with self._lock:
            if process in self._processes:
                self._processes.remove(process)
                guardian.kill_tree(process.pid)
                self._tell(f"-p{process.pid}")
        process.wait()

    def call(
        self, command: Sequence[str], cwd: Path, env: dict[str, str], stdin: bytes, timeout: float
    ) -> bytes:
        """What a command prints for this input."""
        with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as errors:
            given.write(stdin)
            given.seek(0)
            process = self.start(command, cwd, env, stdin=given, stdout=subprocess.PIPE, stderr=errors)
            late = threading.Event()

            def give_up() -> None:
                late.set()
                guardian.kill_tree(process.pid)

            timer = threading.Timer(timeout, give_up)
            timer.daemon = True
            timer.start()
            try:
                with cast(IO[bytes], process.stdout) as stdout:
                    printed = stdout.read(MAX_BYTES + 1)
                if len(printed) > MAX_BYTES:
                    raise Crashed(f"printed more than {MAX_BYTES >> 20} MiB")
                status = process.wait()
            finally:
                timer.cancel()
                self.end(process)
            if self.closed:
                raise Stopped
            if late.is_set():
                raise Crashed(f"timed out after {timeout:g} s")
            if status:
                fault = Unavailable if status == _TEMPORARY_FAILURE else Crashed
                raise fault(f"exited with status {status}{last_words(errors)}")
            return printed

    def close(self) -> None:
        with self._lock:
            self.closed = True
            for process in list(self._processes):
                self.end(process)
            if self._guardian:
                # It removes the folder, as it would after a crash.
                self._guardian.communicate()
                self._guardian = None


def last_words(errors: IO[bytes]) -> str:
    """The end of what a process wrote to stderr, to follow a message."""
    errors.seek(max(0, errors.seek(0, os.SEEK_END) - 400))
    lines = errors.read().decode(errors="replace").strip().splitlines()[-3:]
    return ": " + " ".join(line.strip() for line in lines) if lines else ""
