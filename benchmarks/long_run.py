"""Memory and time of long runs with 2 KB outputs. Exits 1 if a target is missed. Needs a POSIX system.

python benchmarks/long_run.py
"""

import json
import resource
import sys
import tempfile
from pathlib import Path

from inputs import commit, git, write
from timing import Job, megabytes, once, row, table

EVALPIN = Path(sys.executable).with_name("evalpin")
AGENT = "def respond(text):\n    return (text + ' ') * (2048 // (len(text) + 1) + 1)\n"
MOST_MEGABYTES, MOST_GROWTH = 300, 11


def project(root: Path, cases: int) -> Path:
    """One case in ten fails, so that reasons are stored too."""
    write(root / "agent.py", AGENT)
    write(root / "evals/evalpin.toml", '[agent]\ncall = "agent:respond"\n')
    for first in range(0, cases, 1000):
        rows = (
            {
                "id": f"c{n}",
                "input": f"Where is order {n}?",
                "checks": [{"contains": "order" if n % 10 else "no"}],
            }
            for n in range(first, min(first + 1000, cases))
        )
        write(root / f"evals/cases/core/{first}.jsonl", "".join(json.dumps(each) + "\n" for each in rows))
    git(root, "init", "-q")
    once(Job([EVALPIN, "lock"], root))
    commit(root)
    return root


def seconds(job: Job) -> tuple[float, float]:
    """On the clock, and of processor time."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    wall = once(job)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> int:
    table(
        "100,000 trials",
        "cases x trials",
        "seconds (CPU)",
        "a tenth (CPU)",
        "growth (CPU)",
        "MB",
        "MB resumed",
    )
    missed = False
    for cases, trials in ((1_000, 100), (20_000, 5), (100_000, 1)):
        with tempfile.TemporaryDirectory() as folder:
            command = [EVALPIN, "run", "--trials", str(trials)]
            tenth, whole = (Job(command, project(Path(folder, str(n)), n)) for n in (cases // 10, cases))
            short, long = seconds(tenth), seconds(whole)
            fresh = megabytes(whole)
            once(Job([*command, "--max-calls", "90000"], whole.cwd, status=3))
            resumed = megabytes(Job([EVALPIN, "run", "--resume"], whole.cwd))
        growth = long[0] / short[0], long[1] / short[1]
        figures = (f"{wall:.1f} ({cpu:.1f})" for wall, cpu in (long, short, growth))
        row(f"{cases:,} x {trials}", *figures, f"{fresh:.0f}", f"{resumed:.0f}")
        missed |= max(fresh, resumed) > MOST_MEGABYTES or growth[1] > MOST_GROWTH
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
