"""Whole processes, timed in turn so that all of them meet the same machine."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple


class Job(NamedTuple):
    command: Sequence[str | Path]
    cwd: Path
    # Untimed, before each round.
    prepare: Callable[[], object] | None = None
    status: int = 0
    env: dict[str, str] | None = None


def once(job: Job) -> float:
    if job.prepare:
        job.prepare()
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        process = subprocess.Popen(
            job.command,
            cwd=job.cwd,
            env=os.environ | (job.env or {}),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
        status = process.wait()
        seconds = time.perf_counter() - started
        if status != job.status:
            output.seek(0)
            sys.exit(f"{job.command} in {job.cwd} exited {status}:\n{output.read().decode()[-2000:]}")
    return seconds


# A child's peak memory starts at its parent's, so it is read from a parent that holds nothing.
_PEAK = """\
import resource, subprocess, sys
subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10))
"""


def megabytes(job: Job) -> float:
    """The peak of the job's largest process; 0 on Windows, which does not tell."""
    if job.prepare:
        job.prepare()
    command = [sys.executable, "-S", "-c", _PEAK, *job.command]
    return float(
        subprocess.run(command, cwd=job.cwd, env=os.environ | (job.env or {}), capture_output=True).stdout
        or 0
    )


def medians(rounds: int, *jobs: Job) -> list[float]:
    """Each job's median seconds, after one round that does not count."""
    times = [[once(job) for job in jobs] for _ in range(rounds + 1)][1:]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def table(title: str, *header: str) -> None:
    print(f"\n### {title}\n")
    row(*header)
    row(*["---"] * len(header))
