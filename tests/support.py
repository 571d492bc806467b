"""A real repository, driven as a user drives it."""

import json
import os
import subprocess
import textwrap
from pathlib import Path

from evalpin.git.project import Project
from evalpin.git.worktree import WorkTree
from evalpin.pins.suite import Suite

CASES = "evals/cases/core/cases.jsonl"


class Repo:
    def __init__(self, root):
        self.root = Path(root)

    @classmethod
    def create(cls, root):
        Path(root).mkdir(parents=True)
        repo = cls(root)
        repo.git("init")
        return repo

    def clone(self, root, *options):
        self.git("clone", *options, self.root.as_uri(), str(root))
        return Repo(root)

    def write(self, path, content):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
        return file

    def read(self, path):
        return (self.root / path).read_text("utf-8")

    def replace(self, path, old, new):
        text = self.read(path)
        assert old in text
        self.write(path, text.replace(old, new).encode())

    def rows(self, path, rows):
        return self.write(path, "".join(json.dumps(row) + "\n" for row in rows))

    def call(self, *command, status=0, env=None, faulty=False):
        """Run a program here. `status=None` accepts any exit status."""
        done = subprocess.run(
            list(map(str, command)),
            cwd=self.root,
            env=os.environ | (env or {}),
            capture_output=True,
            encoding="utf-8",
            stdin=subprocess.DEVNULL,
            timeout=600,
        )
        assert "Traceback (most recent call last)" not in done.stderr, done.stderr
        # It exits 3, as an honest "undecided" does.
        assert ("internal error" in done.stderr) == faulty, done.stderr
        assert status in (None, done.returncode), (
            f"{command} exited {done.returncode}\n{done.stdout}\n{done.stderr}"
        )
        return done

    def git(self, *arguments, **options):
        return self.call("git", *arguments, **options).stdout.strip()

    def evalpin(self, *arguments, **options):
        return self.call("evalpin", *arguments, **options)

    def json(self, *arguments, **options):
        return json.loads(self.evalpin(*arguments, "--json", **options).stdout)

    def commit(self, message="Change"):
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def lock_and_commit(self, message="Change"):
        self.evalpin("lock")
        return self.commit(message)

    def suite(self, folder=""):
        """The work tree's suite, in this process."""
        return Suite(WorkTree(Project(self.root / folder)))

    def agent(self, source, settings=""):
        """`agent.py` with a function `respond`."""
        self.write("agent.py", source)
        self.write("evals/evalpin.toml", f'[agent]\ncall = "agent:respond"\npaths = ["agent.py"]\n{settings}')

    def judge(self, name, source, prompt=None, settings=""):
        """A judge whose `grade.py` has a function `grade`. Without a prompt it is deterministic."""
        self.write(f"evals/judges/{name}/grade.py", source)
        kind = "" if prompt else "deterministic = true\n"
        self.write(f"evals/judges/{name}/judge.toml", f'call = "grade:grade"\n{kind}{settings}')
        if prompt:
            self.write(f"evals/judges/{name}/prompt.md", prompt)

    def scaffold(self, cases=4):
        """An agent that upper-cases its input, and cases c0, c1, ... that expect `Q0`, `Q1`, ..."""
        self.write(".gitignore", "__pycache__/\n")
        self.agent("def respond(text):\n    return text.upper()\n")
        self.rows(
            CASES, [{"id": f"c{n}", "input": f"q{n}", "checks": [{"equals": f"Q{n}"}]} for n in range(cases)]
        )
        self.lock_and_commit("Start")
        return self
