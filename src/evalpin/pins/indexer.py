"""Case files to their digests, on several cores when there are many. Also runs as the helper process."""

import marshal
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from hashlib import sha256
from typing import IO, Any

from evalpin.errors import EvalpinError
from evalpin.files.text import decode
from evalpin.pins.digests import CASE_DIGITS, roll_up_lines
from evalpin.suite.cases import Parsed
from evalpin.suite.layout import Layout

# A helper takes about as long to start as this much YAML takes to parse.
_BYTES_A_PROCESS = 1 << 20
_BATCH_BYTES = 64 << 20
_MOST_PROCESSES = 8
# A file's bytes, path and group, and the [cases] settings.
Job = tuple[bytes, str, str, Any]
Entry = tuple[Any, ...]


def index_cases(cases: list[Parsed]) -> Entry:
    """A `FileIndex`, as a plain tuple."""
    lines, fixtures, untraced = [], {}, []
    judges: dict[str, int] = {}
    for at, (identifier, _, given, grading, notes, listed, named, traced) in enumerate(cases):
        lines.append(
            f"{identifier}\0{sha256(given.encode()).hexdigest()[:CASE_DIGITS]}"
            f"{sha256(grading.encode()).hexdigest()[:CASE_DIGITS]}"
            f"{sha256(notes.encode()).hexdigest()[:CASE_DIGITS]}\n"
        )
        if listed:
            fixtures[at] = listed
        for judge in named:
            judges.setdefault(judge, at)
        if not traced:
            untraced.append(at)
    return lines, roll_up_lines("cases", lines), fixtures, judges, untraced


def _index(job: Job) -> Entry:
    from evalpin.suite.case_parser import parse_cases

    data, path, group, settings = job
    return index_cases(parse_cases(decode(data, path), path, group, settings))


def index_files(layout: Layout, paths: list[str]) -> Iterator[Entry]:
    jobs: list[Job] = []
    size = 0
    for path in paths:
        jobs.append(
            (layout.snapshot.read(path), path, layout.case_files[path], layout.config.get("cases", {}))
        )
        size += len(jobs[-1][0])
        if size >= _BATCH_BYTES or path == paths[-1]:
            yield from _spread(
                jobs, min(os.cpu_count() or 1, _MOST_PROCESSES, len(jobs), 1 + size // _BYTES_A_PROCESS)
            )
            jobs, size = [], 0


def _spread(jobs: list[Job], processes: int) -> list[Entry]:
    entries: dict[str, Entry] = {}
    shares = [jobs[number::processes] for number in range(processes)]
    with ExitStack() as stack:
        helpers = [_start(share, stack) for share in shares[1:]]
        entries |= _index_valid(shares[0])
        for process, output in helpers:
            if process.wait() == 0:
                output.seek(0)
                entries |= marshal.loads(output.read())
    # A faulty file is parsed again here, so that the first fault is the one reported on any number of cores.
    return [entries.get(job[1]) or _index(job) for job in jobs]


def _index_valid(jobs: list[Job]) -> Iterator[tuple[str, Entry]]:
    try:
        for job in jobs:
            yield job[1], _index(job)
    except EvalpinError:
        return


def _start(jobs: list[Job], stack: ExitStack) -> tuple[subprocess.Popen[bytes], IO[bytes]]:
    from tempfile import TemporaryFile

    given, output = (stack.enter_context(TemporaryFile()) for _ in range(2))  # noqa: SIM115
    marshal.dump(jobs, given)
    given.seek(0)
    # Isolated: nothing is imported from the repository, whose code a hook must not run.
    command = [sys.executable, "-I", "-m", __name__]
    process = stack.enter_context(
        subprocess.Popen(command, stdin=given, stdout=output, stderr=subprocess.DEVNULL)
    )
    stack.callback(process.kill)
    return process, output


if __name__ == "__main__":
    import gc

    gc.disable()
    marshal.dump(dict(_index_valid(marshal.loads(sys.stdin.buffer.read()))), sys.stdout.buffer)
