"""The shell blocks of the README and the guides, run line by line in the demo's repository."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest
from support import Repo

from evalpin.cli.main import load
from evalpin.cli.parameters import parameters

ROOT = Path(__file__).parents[2]
PAGES = sorted([ROOT / "README.md", *(ROOT / "docs").glob("*.md")])
# These lines need a person, another program or another machine. Tests of their own cover what they do.
ELSEWHERE = (
    "python3 scripts/",
    "$EDITOR",
    "gh ",
    "/tmp/nightly",
    "git add evals/runs evals/signoffs",
    "pip ",
    "dask ",
    "--scheduler",
)
OTHER_TOOLS = ("inspect.md", "promptfoo.md")


def shell_lines(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    lines = (line.strip() for block in blocks for line in block.splitlines())
    return [line for line in lines if line and not line.startswith("#")]


def prepare(repo, line):
    """What the text around a line says that the reader has by then."""
    if "v2.4.1" in line and not repo.git("tag"):
        repo.git("tag", "v2.4.1")
    if "origin/main" in line:
        repo.git("update-ref", "refs/remotes/origin/main", "HEAD")
    if "verdicts.jsonl" in line:
        labels = repo.read("evals/judges/faithfulness/calibration.jsonl")
        repo.write("verdicts.jsonl", labels.replace('"label"', '"verdict"').encode())
    if "results.json" in line:
        repo.rows("results.json", [{"case": name, "passed": True} for name in repo.suite().cases])
    if "promote" in line:
        trace = {"input": "Refund my $340 order", "output": "Done.", "expectation": "Escalates."}
        repo.rows("trace.json", [trace | {"trace_id": "tr_one", "input": "Refund $350 now"}])
        repo.rows("reviewed.jsonl", [trace | {"trace_id": "tr_8f2c41" if "--trace" in line else "tr_two"}])
    if "--resume" in line:
        repo.evalpin("run", "--max-calls", "10", status=3)
    if "evalpin merge" in line:
        for path in repo.root.glob("evals/runs/*-nightly-*.json"):
            if '"shard"' not in path.read_text("utf-8"):
                path.unlink()
        for part in (1, 3, 4):
            repo.evalpin("run", "--shard", f"{part}/4", "--name", "nightly")
    if "evalpin ab" in line:
        repo.git("checkout", "gift-cards", "--", "refund_agent")
        cases = repo.read("evals/cases/golden/refund_core.yaml").replace("critical: true", "critical: false")
        repo.write("evals/cases/golden/refund_core.yaml", cases.encode())
        pins = repo.json("lock")["pins"]
        repo.git("commit", "--no-verify", "-m", "No vetoes", "evals")
        repo.git("tag", "--force", "v2.4.1")
        for arm, passes in (("control", 100), ("candidate", 150)):
            row = {"judges_pin": pins["judges"], "rubrics_pin": pins["rubrics"]}
            repo.rows(f"{arm}.jsonl", [row | {"passed": n < passes, "csat": n % 5} for n in range(200)])
    if line.startswith("evalpin compare  "):
        repo.evalpin("run", "--name", "before")
        repo.evalpin("run", "--name", "after")
    if line == "evalpin import run.zip" and not (repo.root / "run.zip").exists():
        repo.git("tag", "v1.0.0", "HEAD~1")
        repo.evalpin("gate", "nightly")
        repo.evalpin("export", "--out", "run.zip")
        shutil.copy(repo.root / "evals/reports/changed_cases.md", repo.root)
    if "git commit" in line:
        repo.write("notes.txt", line)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if shell_lines(page) and page.name not in OTHER_TOOLS],
    ids=lambda page: page.name,
)
def test_the_commands_of_a_page_work(demo, tmp_path, page):
    repo = Repo(shutil.copytree(demo[0].root, tmp_path / "copy"))
    for line in shell_lines(page):
        if not any(words in line for words in ELSEWHERE):
            prepare(repo, line)
            repo.call("sh", "-c", line)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_names_only_real_commands_flags_and_files(page):
    text = page.read_text("utf-8")
    quoted = re.findall(r"`(evalpin [a-z][^`]*)`", text)
    for line in [*quoted, *(part.strip() for whole in shell_lines(page) for part in whole.split("&&"))]:
        words = shlex.split(line, comments=True)
        if words[0] == "evalpin":
            flags = {parameter.flag for parameter in parameters(load(words[1]))}
            assert {word for word in words if word.startswith("--")} <= flags | {"--help"}, line
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text("utf-8"))
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


def test_the_reference_is_up_to_date():
    for path, text in runpy.run_path(ROOT / "scripts/reference.py")["pages"]().items():
        assert path.read_text("utf-8") == text, "run scripts/reference.py"
