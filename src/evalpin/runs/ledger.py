"""A run's raw answers and verdicts: local, append-only, and safe to delete.

A line is a checksum, a key and JSON. A line that is cut short or damaged is not there.

Code that runs from the work tree can be edited meanwhile. So a writer that watches such files puts its tag behind
each key, and the entry counts only once a later line of that writer says that the files were still unedited. After
a crash, its last entries count for as long as the files remain as its first line describes them.
"""

import json
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Self, TypedDict
from zlib import crc32

from evalpin.errors import EvalpinError
from evalpin.git.project import Project

_KEY, _TAG = slice(9, 41), slice(41, 50)
_WATCHING, _UNEDITED = "watching".ljust(32, "-"), "unedited".ljust(32, "-")
# Looking at the watched files takes about one part in this many of the time.
_THRIFT = 50
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Answer(TypedDict, total=False):
    """What an agent gave in one trial: `error` if it crashed or timed out, else `output`."""

    output: Any
    error: str
    tool_calls: list[dict[str, Any]]
    messages: list[dict[str, Any]]
    # The answers to the turns before the last.
    earlier: list[dict[str, Any]]
    model: str
    cost: float
    seconds: float


class Verdict(TypedDict, total=False):
    # None where the grader gave no verdict; `reason` then says why.
    passed: bool | None
    score: float
    reason: str
    model: str
    cost: float
    input_tokens: int
    output_tokens: int
    seconds: float


def outputs_folder(project: Project) -> Path:
    return project.local / "outputs"


def answer_key(case: str, input_digest: str, trial: int) -> str:
    return _key(f"answer\0{case}\0{input_digest}\0{trial}")


def verdict_key(answer: str, grader: str) -> str:
    """For the answer under that key. `grader` covers all else that the verdict depends on."""
    return _key(f"verdict\0{answer}\0{grader}")


def reason_key(answer: str, grader_name: str) -> str:
    """Why the grader of this name, in the run that owns the ledger, did not pass that answer."""
    return _key(f"reason\0{answer}\0{grader_name}")


def _key(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:32]


class _Watch(NamedTuple):
    files: list[str]
    require_unedited: Callable[[], None]
    tag: str


class Ledger:
    """Entries by key; the last one written counts. Threads and processes may share it."""

    def __init__(self, project: Project, name: str, behind: Sequence["Ledger"] = ()) -> None:
        """`name` starts with a run's id. What is not here is looked for in the ledgers `behind`."""
        self.path = outputs_folder(project) / f"{name}.log"
        self.behind = behind
        self._root = project.root
        self._lock = threading.RLock()
        self._file: BinaryIO | None = None
        self._watch: _Watch | None = None
        self._announced = self._unconfirmed = self._unsynced = False
        self._due = 0.0
        # Entries that count only because the files of their writer, who is gone, are unedited so far.
        self._orphans: list[str] = []

    @cached_property
    def _places(self) -> dict[str, int]:
        places: dict[str, int] = {}
        pending: dict[bytes, dict[str, int]] = {}
        watched: dict[bytes, bytes] = {}

        def admit(entries: dict[str, int]) -> None:
            places.update({key: at for key, at in entries.items() if at > places.get(key, -1)})

        for offset, line in self._lines():
            key, tag = line[_KEY].decode("latin-1"), line[_TAG]
            if not tag.startswith(b"?"):
                places[key] = offset
            elif key == _WATCHING:
                watched[tag] = line
            elif key == _UNEDITED:
                admit(pending.pop(tag, {}))
            else:
                pending.setdefault(tag, {})[key] = offset
        for tag, entries in pending.items():
            with suppress(KeyError, TypeError, ValueError):
                files, stamps = _value(watched[tag])
                if self._stamps(files) == stamps:
                    admit(entries)
                    self._orphans += entries
        return places

    def _lines(self) -> Iterator[tuple[int, bytes]]:
        offset = 0
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            for line in file:
                if _intact(line):
                    yield offset, line
                offset += len(line)

    def _stamps(self, files: list[str]) -> str | None:
        """Differs after any write to these files, also one that was undone."""
        try:
            found = (os.lstat(f"{self._root}/{path}") for path in files)
            return _key(repr([(s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino) for s in found]))
        except OSError:
            return None

    def __contains__(self, key: str) -> bool:
        with self._lock:
            return key in self._places or any(key in other for other in self.behind)

    def get(self, key: str) -> Any:
        with self._lock:
            if key in self._places:
                with suppress(FileNotFoundError), open(self.path, "rb") as file:
                    file.seek(self._places[key])
                    line = file.readline()
                    if _intact(line) and line[_KEY] == key.encode():
                        return _value(line)
        for other in self.behind:
            if (found := other.get(key)) is not None:
                return found
        return None

    def put(self, key: str, value: Any) -> None:
        """The entry outlives this process once this returns."""
        text = _encode(value)
        with self._lock:
            places, watch = self._places, self._watch
            if watch is None:
                places[key] = self._append(f"{key} {text}\n".encode())
                return
            if not self._announced:
                stamps = self._stamps(watch.files)
                watch.require_unedited()
                self._append(f"{_WATCHING}{watch.tag} {_encode([watch.files, stamps or ''])}\n".encode())
                self._announced = True
            places[key] = self._append(f"{key}{watch.tag} {text}\n".encode())
            self._unconfirmed = True
            self.confirm(when_due=True)

    def _append(self, body: bytes) -> int:
        line = b"%08x %b" % (crc32(body), body)
        try:
            file = self._file or self._open()
            written = file.write(line)
            while written < len(line):
                written += file.write(line[written:])
        except OSError as fault:
            if self._file:
                self._file.close()
            self._file, fault.filename = None, fault.filename or str(self.path)
            raise
        self._unsynced = True
        return file.tell() - len(line)

    def _open(self) -> BinaryIO:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        file = self._file = self.path.open("a+b", buffering=0)
        if file.tell():
            # Ends a line that a crash or a full disk cut short.
            file.seek(-1, os.SEEK_END)
            if file.read(1) != b"\n":
                file.write(b"\n")
        return file

    def absorb(self, other: "Ledger") -> None:
        """Copy the entries of another ledger."""
        theirs = other._places
        with self._lock:
            places = self._places
            for offset, line in other._lines():
                if theirs.get(key := line[_KEY].decode("latin-1")) == offset:
                    places[key] = self._append(line[_KEY] + line[line.index(b" ", _KEY.stop) :])

    def watch(self, files: list[str], require_unedited: Callable[[], None]) -> None:
        """From now on an entry counts only if these files of the project were unedited when it was made."""
        with self._lock:
            self.confirm()
            places = self._places
            while self._orphans:
                if (value := self.get(key := self._orphans.pop())) is not None:
                    places[key] = self._append(f"{key} {_encode(value)}\n".encode())
            if files and (self._watch is None or self._watch[:2] != (files, require_unedited)):
                self._watch = _Watch(files, require_unedited, "?" + os.urandom(4).hex())
                self._announced = False

    def confirm(self, when_due: bool = False) -> None:
        """Look at the watched files, and make the entries so far count."""
        with self._lock:
            started, spent = time.monotonic(), time.thread_time()
            if self._watch is None or not self._unconfirmed or (when_due and started < self._due):
                return
            try:
                self._watch.require_unedited()
            except EvalpinError:
                self.__dict__.pop("_places", None)
                self._unconfirmed, self._announced = False, False
                raise
            self._append(f"{_UNEDITED}{self._watch.tag} 1\n".encode())
            # On a network file system the cost is waiting, which the processor's clock does not show.
            pause = max((time.thread_time() - spent) * _THRIFT, (time.monotonic() - started) * 5)
            self._unconfirmed, self._due = False, started + pause

    def sync(self) -> None:
        """Make the entries so far outlive the machine too."""
        if self._unsynced and (file := self._file):
            self._unsynced = False
            with suppress(ValueError):
                os.fsync(file.fileno())

    def close(self) -> None:
        with self._lock:
            with suppress(EvalpinError, OSError):
                self.confirm()
            if self._file is not None:
                self._file.close()
                self._file = None

    def release(self) -> None:
        """Close it for good, as far as memory goes: a later read starts from the file again."""
        self.sync()
        self.close()
        self.__dict__.pop("_places", None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _value(line: bytes) -> Any:
    return json.loads(line[line.index(b" ", _KEY.stop) :])


def _intact(line: bytes) -> bool:
    return line[:8] == b"%08x" % crc32(line[_KEY.start :]) and len(line) > _KEY.stop


def why_not(ledger: Ledger, case: str, input_digest: str, trial: int, grader: str | None) -> str | None:
    """The reason that a grader gave for not passing a trial; without a grader, why there was no answer."""
    key = answer_key(case, input_digest, trial)
    reason = ledger.get(reason_key(key, grader or "agent"))
    return str(reason) if reason else None
