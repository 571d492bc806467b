"""Suites with an agent that logs its calls, and ways to watch a run from outside."""

import json
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

from support import CASES

PYTHON = json.dumps(sys.executable)
LOG = """
import os, time

def log(text, name="calls"):
    with open(os.path.join(os.environ["LOGS"], name), "a") as file:
        file.write(f"{text}\\n")

def logged(name="calls"):
    path = os.path.join(os.environ["LOGS"], name)
    return open(path).read().splitlines() if os.path.exists(path) else []
"""


class Lab:
    """A repository whose agents and judges can call `log` and `logged`."""

    def __init__(self, repo, monkeypatch):
        self.repo, self.logs = repo, repo.root.parent / "logs"
        self.temp = repo.root.parent / "temp"
        self.logs.mkdir()
        self.temp.mkdir()
        monkeypatch.setenv("LOGS", str(self.logs))
        monkeypatch.setenv("TMPDIR", str(self.temp))
        repo.write(".gitignore", "__pycache__/\n")

    def agent(self, source, settings=""):
        self.repo.agent(LOG + textwrap.dedent(source), settings)

    def judge(self, name, source, **options):
        self.repo.judge(name, LOG + textwrap.dedent(source), **options)

    def script(self, source, settings):
        """`agent.py` as a program; `settings` say how to start it."""
        self.repo.write("agent.py", LOG + textwrap.dedent(source))
        self.repo.write("evals/evalpin.toml", f'[agent]\npaths = ["agent.py"]\n{textwrap.dedent(settings)}')

    def cases(self, *inputs):
        """Each input is its case's id, and expects itself in capitals."""
        self.repo.rows(
            CASES, [{"id": text, "input": text, "checks": [{"equals": text.upper()}]} for text in inputs]
        )

    def numbered(self, count):
        self.cases(*(f"q{number}" for number in range(count)))

    def logged(self, name="calls"):
        path = self.logs / name
        return path.read_text().splitlines() if path.exists() else []

    def flag(self, name):
        (self.logs / name).write_text("set\n")

    def run(self, *arguments, **options):
        return self.repo.json("run", *arguments, **options)

    def outcomes(self, *arguments, **options):
        return {
            name: " ".join(trials) for name, trials in self.run(*arguments, **options)["outcomes"].items()
        }

    def records(self):
        return sorted((self.repo.root / "evals/runs").glob("*.json"))

    def start(self, *arguments):
        return subprocess.Popen(
            ["evalpin", *map(str, arguments)],
            cwd=self.repo.root,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it did not come about"
        time.sleep(0.02)


def alive(pid):
    try:
        os.kill(int(pid), 0)
        status = Path(f"/proc/{pid}/stat")
        return not status.exists() or status.read_text().rpartition(")")[2].split()[0] != "Z"
    except (ProcessLookupError, FileNotFoundError):
        return False
