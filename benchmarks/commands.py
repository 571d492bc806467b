"""Every command on a small suite and on one ten times as large, and the main ones on odd shapes."""

import json
import random
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from inputs import ODD_SHAPES, Shape, build, commit, edit_case, git, write
from timing import Job, medians, once, row, table

GATES = "pr:\n  golden:\n    trials: 5\n    block_if: pass_rate < 50%\n"
# Fails one input in eight, or one in sixteen.
AGENT = "def respond(text):\n    return 'no' if len(str(text)) % {} == 0 else 'ok'\n"
JUDGE = "def grade(item):\n    return item['output'] == 'ok'\n"
API = "from evalpin import api\napi.pins()\napi.compare('b', 'a')\napi.attribute('b', 'a')\n"
TESTS = """\
import pytest
@pytest.mark.parametrize("case_id", [f"case-{{n:06}}" for n in range({})])
def test_case(case_id):
    assert case_id
"""


def evalpin(root: Path, words: str, prepare=None, status: int = 0) -> Job:
    return Job(["evalpin", *words.split()], root, prepare, status)


def lines(path: Path, rows) -> None:
    write(path, "".join(json.dumps(each) + "\n" for each in rows))


def jobs(work: Path, scale: int) -> Iterator[tuple[str, Job]]:
    """Each job is timed before the next is set up."""
    shape = Shape(120 * scale, 6 * scale)
    root, outside = build(work / f"commands-{scale}", shape, AGENT.format(16)), work / f"files-{scale}"
    ids = [f"case-{number:06}" for number in range(shape.cases)]
    write(root / "evals/gates.yml", GATES)
    write(root / "evals/judges/j/grade.py", JUDGE)
    write(root / "evals/judges/j/prompt.md", "Is {{output}} right?\n")
    write(root / "evals/judges/j/judge.toml", 'call = "grade:grade"\n')
    labels = (
        {"id": n, "input": f"question {n}", "output": ("no", "ok")[n % 2], "label": n % 2}
        for n in range(60 * scale)
    )
    lines(root / "evals/judges/j/calibration.jsonl", labels)

    def forget(*patterns: str):
        return lambda: [path.unlink() for pattern in patterns for path in root.glob(pattern)]

    yield "init", evalpin(root, "init", forget("evals/pins.lock", ".git/evalpin/cache/*"))
    yield "calibrate", evalpin(root, "calibrate --fresh")
    commit(root)
    once(evalpin(root, "run --trials 5 --name a"))
    for number in range(8):
        write(root / "agent.py", AGENT.format(16 if number < 4 else 8) + f"# {number}\n")
        commit(root)
    once(evalpin(root, "run --trials 5 --name b"))
    for words in (
        "hooks status",
        "status",
        "verify",
        "verify --staged",
        "verify --base HEAD~1",
        "show b",
        "compare b a",
    ):
        yield words, evalpin(root, words)
    for words in (
        "gate pr --run b",
        "noise",
        "log",
        "log --suite",
        "log --flaky",
        f"why {ids[0]}",
        "report",
        "prune --dry-run",
    ):
        yield words.replace(ids[0], "CASE"), evalpin(root, words)
    yield "Python API: pins, compare, attribute", Job(["python", "-c", API], root)
    yield "bisect", evalpin(root, "bisect HEAD~8 HEAD", forget(".git/evalpin/outputs/bisect-*"))

    shown = json.loads(
        subprocess.run(["evalpin", "show", "a", "--json"], cwd=root, capture_output=True).stdout
    )
    rng = random.Random(0)
    for arm, rate in (("old", 0.6), ("new", 0.8)):
        traffic = (
            {"passed": rng.random() < rate, "judges_pin": shown["pins"]["judges"]}
            for _ in range(1000 * scale)
        )
        lines(outside / f"{arm}.jsonl", traffic)
    yield "ab", evalpin(root, f"ab {outside}/old.jsonl {outside}/new.jsonl --base b --run a")
    yield (
        "export",
        evalpin(root, f"export b --out {outside}/b.zip", lambda: (outside / "b.zip").unlink(missing_ok=True)),
    )
    clone = work / f"import-{scale}"

    def fresh_clone() -> None:
        shutil.rmtree(clone, ignore_errors=True)
        git(root, "clone", "-q", ".", str(clone))

    yield "import", evalpin(clone, f"import {outside}/b.zip", fresh_clone)
    yield "run --trials 5", evalpin(root, "run --trials 5")
    yield "gate pr", evalpin(root, "gate pr")
    yield "regrade", evalpin(root, "regrade b")
    for part in (1, 2):
        once(evalpin(root, f"run --shard {part}/2 --name s{part}"))
    yield "merge", evalpin(root, "merge s1 s2 --name whole")
    lines(
        outside / "rows.jsonl",
        ({"case": name, "trial": trial, "passed": True} for name in ids for trial in range(5)),
    )
    yield "record", evalpin(root, f"record {outside}/rows.jsonl --at .")
    write(root / "test_cases.py", TESTS.format(shape.cases))
    for flag in ("-p no:evalpin", "", "--evalpin"):
        yield f"pytest {flag}".strip(), Job(["pytest", "-q", *flag.split()], root)

    edit_case(root, shape)
    write(root / "evals/judges/j/prompt.md", "Is {{output}} correct?\n")
    yield "diff", evalpin(root, "diff")
    once(evalpin(root, "run --trials 5 --name c"))
    yield (
        "attribute",
        evalpin(
            root, "attribute a c", forget(".git/evalpin/outputs/*.graded*", ".git/evalpin/outputs/*.fresh*")
        ),
    )
    git(root, "checkout", "--", "evals")
    write(root / "evals/gates.yml", GATES.replace("50%", "40%"))
    yield "approve", evalpin(root, "approve changes --base HEAD", forget("evals/signoffs/weakening/*"))
    lines(outside / "trace.jsonl", [{"trace_id": "tr_new", "input": "A new question"}])
    yield (
        "promote",
        evalpin(
            root,
            f"promote {outside}/trace.jsonl --expectation Answers",
            forget("evals/cases/golden/promoted.yaml"),
        ),
    )


def scaling(name: str, small: float, large: float) -> None:
    row(
        name,
        f"{small:.3f} s",
        f"{large:.3f} s",
        f"{large / small:.1f}" + " **over 11**" * (large > 11 * small),
    )


def every_command(work: Path, rounds: int) -> None:
    table("Every command", "command", "120 cases", "1,200 cases", "growth")
    for (name, small), (_, large) in zip(jobs(work, 1), jobs(work, 10), strict=True):
        scaling(f"`{name}`", *medians(rounds, small, large))
    [seconds] = medians(
        1, evalpin(work, f"demo {work}/demo", lambda: shutil.rmtree(work / "demo", ignore_errors=True))
    )
    row("`demo`", f"{seconds:.3f} s", "", "")


def odd_shapes(work: Path, rounds: int) -> None:
    table("Odd shapes", "shape and command", "a tenth", "full size", "growth")
    for number, (name, shape) in enumerate(ODD_SHAPES.items()):
        larger = shape._replace(
            cases=shape.cases * 10, files=shape.files * 10, other_files=shape.other_files * 10
        )
        roots = [build(work / f"shape-{number}-{each.cases}", each) for each in (shape, larger)]

        def cold(root: Path):
            return lambda: shutil.rmtree(root / ".git/evalpin", ignore_errors=True)

        scaling(
            f"{name}: `lock`, cold", *medians(rounds, *(evalpin(root, "lock", cold(root)) for root in roots))
        )
        for root in roots:
            commit(root)
        for words in ("verify", "run"):
            scaling(f"{name}: `{words}`", *medians(rounds, *(evalpin(root, words) for root in roots)))
