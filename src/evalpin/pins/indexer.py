"""Case files to their digests, on several cores when there are many. Also runs as the helper process."""

import marshal
import os
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from hashlib import sha256
from itertools import chain
from typing import IO, Any, NamedTuple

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


class _Helper(NamedTuple):
    process: subprocess.Popen[bytes]
    output: IO[bytes]
    unclaimed: Iterator[Job]


def index_cases(cases: Iterable[Parsed]) -> Entry:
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
    from evalpin.suite.case_parser import each_case

    data, path, group, settings = job
    return index_cases(each_case(decode(data, path), path, group, settings))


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
    own, *shares = _shares(jobs)
    with ExitStack() as stack:
        helpers = [_start(share, stack) for share in shares if share]
        # Helpers start late and cores differ in speed, so this process goes on with the far ends of their shares.
        entries = dict(_index_valid(chain(own, *(helper.unclaimed for helper in helpers))))
        for helper in helpers:
            if helper.process.wait() == 0:
                helper.output.seek(0)
                entries |= marshal.loads(helper.output.read())
    # A faulty file is parsed again here, so that the first fault is the one reported on any number of cores.
    return [entries.get(job[1]) or _index(job) for job in jobs]


def _shares(jobs: list[Job]) -> list[list[Job]]:
    """The jobs of each process, about equal in work."""
    work = [len(data) * (_WORK_A_YAML_BYTE if path.lower().endswith("ml") else 1) for data, path, *_ in jobs]
    loads = [0] * min(os.cpu_count() or 1, _MOST_PROCESSES, sum(work) // _WORK_A_PROCESS or 1)
    shares: list[list[Job]] = [[] for _ in loads]
    for job, amount in zip(jobs, work, strict=True):
        least = loads.index(min(loads))
        shares[least].append(job)
        loads[least] += amount
    return shares


def _claimed(jobs: Iterable[Job], count: int, tally: int) -> Iterator[Job]:
    """Jobs of a share, each claimed with a byte in the file `tally`, until all `count` are claimed from both ends.

    A miscount only costs time: a job is done twice, or is left to the end of `_spread`.
    """
    for job in jobs:
        os.write(tally, b".")
        if os.fstat(tally).st_size > count:
            return
        yield job


def _index_valid(jobs: Iterable[Job]) -> Iterator[tuple[str, Entry]]:
    try:
        for job in jobs:
            yield job[1], _index(job)
    except EvalpinError:
        return


def _start(jobs: list[Job], stack: ExitStack) -> _Helper:
    from tempfile import TemporaryFile

    given, output, tally = (stack.enter_context(TemporaryFile()) for _ in range(3))  # noqa: SIM115
    marshal.dump(len(jobs), given)
    for job in jobs:
        marshal.dump(job, given)
    given.seek(0)
    # Isolated: nothing is imported from the repository, whose code a hook must not run.
    command = [sys.executable, "-I", "-m", __name__]
    # The three standard streams are the only files that a child inherits on every system.
    process = stack.enter_context(subprocess.Popen(command, stdin=given, stdout=output, stderr=tally))
    stack.callback(process.kill)
    return _Helper(process, output, _claimed(reversed(jobs), len(jobs), tally.fileno()))


if __name__ == "__main__":
    import gc

    gc.disable()
    count = marshal.load(sys.stdin.buffer)
    received = (marshal.load(sys.stdin.buffer) for _ in range(count))
    marshal.dump(dict(_index_valid(_claimed(received, count, sys.stderr.fileno()))), sys.stdout.buffer)
    sys.stdout.flush()
    # The parent is waiting, and there is nothing to tidy.
    os._exit(0)
