"""Generated projects for the speed benchmarks. A case takes about 600 bytes unless its shape says otherwise."""

import json
import random
import subprocess
from pathlib import Path
from typing import Any, NamedTuple

import yaml

WORDS = [
    "refund",
    "order",
    "card",
    "balance",
    "late",
    "parcel",
    "courier",
    "invoice",
    "broken",
    "return",
    "policy",
    "store",
    "credit",
    "days",
    "please",
]
FOREIGN = ["возврат", "заказ", "退款", "订单", "استرداد", "théière", "größe", "환불", "☕", "δώρο"]
AGENT = "def respond(text):\n    return 'ok'\n"
JUDGE = "def grade(item):\n    return True\n"


class Shape(NamedTuple):
    cases: int
    files: int
    suffix: str = "yaml"
    words: int = 30
    depth: int = 0
    foreign: bool = False
    judges: int = 0
    other_files: int = 0


SUITES = {
    "small": Shape(120, 6),
    "medium": Shape(10_000, 200),
    "large": Shape(100_000, 100, "jsonl"),
    "wide": Shape(10_000, 10_000),
}
ODD_SHAPES = {
    "long prompts": Shape(120, 6, words=3000),
    "deep cases": Shape(120, 6, depth=25),
    "non-ASCII": Shape(120, 6, foreign=True),
    "many judges": Shape(120, 6, judges=12),
    "50,000 files": Shape(120, 6, other_files=5000),
}


def git(root: Path, *arguments: str, stdin: bytes = b"") -> str:
    return subprocess.run(
        ["git", *arguments], cwd=root, input=stdin, check=True, capture_output=True
    ).stdout.decode()


def commit(root: Path, message: str = "Change") -> None:
    git(root, "add", "--all")
    git(root, "commit", "--no-verify", "--allow-empty", "-qm", message)


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8", newline="\n")


def case(number: int, shape: Shape, rng: random.Random) -> dict[str, Any]:
    def words(count: int) -> str:
        return " ".join(rng.choices(FOREIGN if shape.foreign else WORDS, k=count))

    given: Any = f"edit0 {words(shape.words)}"
    for _ in range(shape.depth):
        given = {"inner": given, "note": [words(2), number]}
    return {
        "id": f"case-{number:06}",
        "trace_id": f"tr_{rng.getrandbits(48):012x}",
        "tags": rng.sample(WORDS, 2),
        "input": given,
        "expectation": words(33),
        "checks": [{"equals": "ok"}],
    }


def case_file(root: Path, shape: Shape, number: int = 0) -> Path:
    return root / f"evals/cases/golden/{number:05}.{shape.suffix}"


def build(root: Path, shape: Shape, agent: str = AGENT) -> Path:
    """A committed project, not yet locked."""
    rng = random.Random(0)
    root.mkdir(parents=True)
    git(root, "init", "-q", "--initial-branch=main")
    per_file = shape.cases // shape.files
    for number in range(shape.files):
        cases = [case(number * per_file + at, shape, rng) for at in range(per_file)]
        if shape.suffix == "jsonl":
            text = "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in cases)
        else:
            text = yaml.dump(cases, Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True)
        write(case_file(root, shape, number), text)
    for number in range(shape.judges):
        write(root / f"evals/judges/j{number}/grade.py", f"# {number}\n{JUDGE}")
        write(root / f"evals/judges/j{number}/judge.toml", 'call = "grade:grade"\ndeterministic = true\n')
    for number in range(shape.other_files):
        write(root / f"app/{number // 100}/{number}.py", f"VALUE = {number}\n")
    write(root / "agent.py", agent)
    write(root / "notes.txt", "0")
    write(root / ".gitignore", "__pycache__/\n")
    paths = "" if shape.other_files else 'paths = ["agent.py"]\n'
    write(root / "evals/evalpin.toml", f'[agent]\ncall = "agent:respond"\n{paths}')
    commit(root)
    return root


def edit_case(root: Path, shape: Shape) -> None:
    """Give the first case an input that it never had."""
    path = case_file(root, shape)
    head, _, rest = path.read_text("utf-8").partition("edit")
    write(path, f"{head}edit{random.getrandbits(40)}{rest.lstrip('0123456789')}")


def add_history(root: Path, shape: Shape, commits: int) -> None:
    """Commits on top of HEAD, one in fifty of which edits a case."""
    path = case_file(root, shape)
    text, stream = path.read_text("utf-8"), []
    for number in range(commits):
        name, content = "notes.txt", str(number)
        if number % 50 == 0:
            name, content = path.relative_to(root).as_posix(), text.replace("edit", f"edit{number}", 1)
        parent = "from refs/heads/main^0\n" * (number == 0)
        stream.append(
            f"commit refs/heads/main\ncommitter Bench <bench@example.com> {1_800_000_000 + number} +0000\n"
            f"data 6\nChange\n{parent}M 100644 inline {name}\ndata {len(content.encode())}\n{content}\n"
        )
    git(root, "fast-import", "--quiet", stdin="".join(stream).encode())
    git(root, "reset", "--hard", "-q")


def copy_runs(record: Path, copies: int) -> None:
    """More records like this one, an hour apart, each with a few failures of its own."""
    rng = random.Random(0)
    data = json.loads(record.read_text("utf-8"))
    for number in range(copies):
        day, hour = divmod(number, 24)
        data["id"] = f"{number:08x}"
        data["created"] = f"2026-{1 + day // 28:02}-{1 + day % 28:02}T{hour:02}:00:00.000000Z"
        for name in rng.sample(list(data["cases"]), 5):
            letter = rng.choice("PPF")
            data["cases"][name] |= {"outcomes": letter, "graders": {"check:equals": letter}}
        write(record.with_name(f"{data['created'][:10]}-run-{data['id']}.json"), json.dumps(data))
