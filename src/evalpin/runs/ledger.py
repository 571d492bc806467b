"""A run's raw answers and verdicts: local, append-only, and safe to delete.

A line is a checksum, a key and JSON. A line that is cut short or damaged is not there.
"""

import json
import os
import threading
from collections.abc import Sequence
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any, BinaryIO, Self, TypedDict
from zlib import crc32

from evalpin.git.project import Project

_KEY = slice(9, 41)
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


class Ledger:
    """Entries by key; the last one written counts. Threads may share it."""

    def __init__(self, project: Project, name: str, behind: Sequence["Ledger"] = ()) -> None:
        """`name` starts with a run's id. What is not here is looked for in the ledgers `behind`."""
        self.path = outputs_folder(project) / f"{name}.log"
        self.behind = behind
        self._lock = threading.Lock()
        self._file: BinaryIO | None = None

    @cached_property
    def _places(self) -> dict[str, int]:
        places, offset = {}, 0
        if self.path.exists():
            with self.path.open("rb") as file:
                for line in file:
                    if _intact(line):
                        places[line[_KEY].decode()] = offset
                    offset += len(line)
        return places

    def _open(self) -> BinaryIO:
        if self._file is None:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._file = self.path.open("a+b", buffering=0)
            if self._file.tell():
                # Ends a line that a crash cut short.
                self._file.seek(-1, os.SEEK_END)
                if self._file.read(1) != b"\n":
                    self._file.write(b"\n")
        return self._file

    def __contains__(self, key: str) -> bool:
        with self._lock:
            return key in self._places or any(key in other for other in self.behind)

    def get(self, key: str) -> Any:
        with self._lock:
            if key in self._places:
                with self.path.open("rb") as file:
                    file.seek(self._places[key])
                    line = file.readline()
                if _intact(line) and line[_KEY].decode() == key:
                    return json.loads(line[_KEY.stop :])
        return next((found for other in self.behind if (found := other.get(key)) is not None), None)

    def put(self, key: str, value: Any) -> None:
        """The entry outlives this process once this returns."""
        body = f"{key} {_encode(value)}\n".encode()
        line = b"%08x %b" % (crc32(body), body)
        with self._lock:
            places, file = self._places, self._open()
            written = file.write(line)
            while written < len(line):
                written += file.write(line[written:])
            places[key] = file.tell() - len(line)

    def close(self) -> None:
        with self._lock:
            if self._file is not None:
                self._file.close()
                self._file = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _intact(line: bytes) -> bool:
    return line[:8] == b"%08x" % crc32(line[_KEY.start :]) and len(line) > _KEY.stop


def why_not(ledger: Ledger, case: str, input_digest: str, trial: int, grader: str | None) -> str | None:
    """The reason that a grader gave for not passing a trial; without a grader, why there was no answer."""
    key = answer_key(case, input_digest, trial)
    reason = ledger.get(reason_key(key, grader or "agent"))
    return str(reason) if reason else None
