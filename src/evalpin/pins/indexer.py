"""Case files to their digests, on several cores when there are many. Also runs as the helper process."""

import marshal
import os
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from hashlib import sha256
from typing import IO, Any

from evalpin.errors import EvalpinError
from evalpin.files.text import decode
from evalpin.pins.digests import CASE_DIGITS, roll_up_lines
from evalpin.suite.cases import Parsed
from evalpin.suite.layout import Layout

# Work is counted in bytes of JSON. A helper takes about as long to start as this much takes to parse.
_WORK_A_PROCESS = 4 << 20
_WORK_A_YAML_BYTE = 4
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
            yield from _spread(jobs)
            jobs, size = [], 0


def _spread(jobs: list[Job]) -> list[Entry]:
    entries: dict[str, Entry] = {}
    shares = _shares(jobs)
    with ExitStack() as stack:
        helpers = [_start(share, stack) for share in shares[1:] if share]
        entries |= _index_valid(shares[0])
        for process, output in helpers:
            if process.wait() == 0:
                output.seek(0)
                entries |= marshal.loads(output.read())
    # A faulty file is parsed again here, so that the first fault is the one reported on any number of cores.
    return [entries.get(job[1]) or _index(job) for job in jobs]


def _shares(jobs: list[Job]) -> list[list[Job]]:
    """The jobs of each process, so that all end together. The first is this one, which has a head start."""
    work = [len(data) * (_WORK_A_YAML_BYTE if path.lower().endswith("ml") else 1) for data, path, *_ in jobs]
    helpers = min((os.cpu_count() or 1) - 1, _MOST_PROCESSES - 1, sum(work) // _WORK_A_PROCESS)
    loads = [0] + [_WORK_A_PROCESS] * helpers
    shares: list[list[Job]] = [[] for _ in loads]
    for job, amount in zip(jobs, work, strict=True):
        least = loads.index(min(loads))
        shares[least].append(job)
        loads[least] += amount
    return shares


def _index_valid(jobs: Iterable[Job]) -> Iterator[tuple[str, Entry]]:
    try:
        for job in jobs:
            yield job[1], _index(job)
    except EvalpinError:
        return


def _start(jobs: list[Job], stack: ExitStack) -> tuple[subprocess.Popen[bytes], IO[bytes]]:
    from tempfile import TemporaryFile

    given, output = (stack.enter_context(TemporaryFile()) for _ in range(2))  # noqa: SIM115
    for job in (*jobs, None):
        marshal.dump(job, given)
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
    received = iter(lambda: marshal.load(sys.stdin.buffer), None)
    marshal.dump(dict(_index_valid(received)), sys.stdout.buffer)
