"""Child processes and temporary folders that do not outlive their owner."""

import io
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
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
_GOODBYE_SECONDS, _TICK = 5, 0.05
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


def import_roots(folders: list[Path], target: str) -> list[Path]:
    """Without a src/ that is itself a package, whose `types.py` or `logging/` would hide Python's own."""

    def is_package(folder: Path) -> bool:
        names = {entry.name.removesuffix(".py") for entry in folder.glob("*")}
        return re.split("[./:]", target)[0] not in names and not names.isdisjoint(sys.stdlib_module_names)

    return [*folders[:1], *(each for each in folders[1:] if each.name != "src" or not is_package(each))]


class Children:
    def __init__(self) -> None:
        self.closed = False
        self._lock = threading.RLock()
        self._processes: set[subprocess.Popen[bytes]] = set()
        # Those that are asked to stop before they are killed.
        self.services: set[subprocess.Popen[bytes]] = set()
        self._programs: dict[tuple[str, Path], str | None] = {}
        self._guardian: subprocess.Popen[bytes] | None = None
        self._folder: Path | None = None

    def _tell(self, line: str) -> None:
        with suppress(OSError):
            cast(IO[bytes], self._guard().stdin).write(os.fsencode(line) + b"\n")

    def _guard(self) -> subprocess.Popen[bytes]:
        with self._lock:
            if self._guardian is None:
                if self.closed:
                    raise Stopped
                self._guardian = subprocess.Popen(
                    [sys.executable, "-I", "-S", guardian.__file__],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    bufsize=0,
                    **_OWN_GROUP,
                )
            return self._guardian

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
        program = self._programs[command[0], cwd] = self._programs.get((command[0], cwd)) or shutil.which(
            str(cwd / command[0]) if os.path.dirname(command[0]) else command[0]
        )
        if program is None:
            raise EvalpinError(
                f"the program `{command[0]}` was not found, or is not executable",
                hint='install it, or correct the command; it is a list such as ["node", "agent.js"]',
            )
        self._guard()
        process = subprocess.Popen([program, *command[1:]], cwd=cwd, env=env, **streams, **_OWN_GROUP)
        with self._lock:
            if self.closed:
                with process:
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
            printed, deadline = bytearray(), time.monotonic() + timeout
            reader = threading.Thread(target=_drain, args=(process.stdout, printed), daemon=True)
            reader.start()
            try:
                # What it leaves running in the background may hold its stdout open.
                while reader.is_alive() and process.poll() is None and time.monotonic() < deadline:
                    reader.join(_TICK)
                if len(printed) <= MAX_BYTES:
                    status = process.wait(max(deadline - time.monotonic(), 0))
            except subprocess.TimeoutExpired:
                raise Crashed(f"timed out after {timeout:g} s") from None
            finally:
                self.end(process)
            reader.join(_GOODBYE_SECONDS)
            if self.closed:
                raise Stopped
            if len(printed) > MAX_BYTES:
                raise Crashed(f"printed more than {MAX_BYTES >> 20} MiB")
            if status:
                fault = Unavailable if status == _TEMPORARY_FAILURE else Crashed
                raise fault(f"exited with status {status}{last_words(errors)}")
            return bytes(printed)

    def close(self, idle: bool = False) -> None:
        """Services get a moment to stop by themselves. If `idle`, so do workers, whose exit handlers may flush."""
        with self._lock:
            self.closed = True
            strays = {process: guardian.descendants(process.pid) for process in self._processes}
        leaving = [process for process in strays if process in self.services or (idle and process.stdin)]
        try:
            for process in leaving:
                with suppress(OSError):
                    process.stdin.close() if process.stdin else _ask_to_stop(process)
            for process in strays.keys() - leaving:
                self.end(process)
            deadline = time.monotonic() + _GOODBYE_SECONDS
            for process in leaving:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(max(deadline - time.monotonic(), 0))
        finally:
            for process in leaving:
                self.end(process)
                for stray in strays[process]:
                    guardian.kill_tree(stray)
            with self._lock:
                if self._guardian:
                    # It removes the folder, as it would after a crash.
                    self._guardian.communicate()
                    self._guardian = None


def _ask_to_stop(process: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        guardian.kill_tree(process.pid)
    else:
        os.killpg(process.pid, signal.SIGTERM)


def _drain(pipe: io.BufferedReader, into: bytearray) -> None:
    with pipe:
        while len(into) <= MAX_BYTES and (chunk := pipe.read1()):
            into += chunk


def last_words(errors: IO[bytes]) -> str:
    """The end of what a process wrote to stderr, to follow a message."""
    start = errors.seek(max(0, errors.seek(0, os.SEEK_END) - 8000))
    # Whole lines only: the second half of a secret would not be recognised.
    lines = errors.read().decode(errors="replace").strip().splitlines()[start > 0 :]
    # Node and Java name the error above its stack.
    named = [line for line in lines if re.match(r"[\w.]*(Error|Exception)\b.*: ", line)][-1:]
    said = named if named and named[0] not in lines[-3:] else lines[-3:]
    return ": " + " ".join(line.strip() for line in said) if said else ""
