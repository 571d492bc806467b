"""The example project in a repository of its own."""

import shutil
import tempfile
from pathlib import Path

from evalpin.analysis.launch import launch
from evalpin.demo.stories import Edit
from evalpin.errors import EvalpinError
from evalpin.files.shipped import shipped
from evalpin.git.project import Project
from evalpin.git.repository import run_git
from evalpin.git.worktree import WorkTree
from evalpin.pins.locking import lock_suite
from evalpin.pins.suite import Suite
from evalpin.runner.bench import Controls
from evalpin.runner.plan import Plan
from evalpin.runs.store import Run

# The user's own git settings must neither stop the demo nor be needed by it.
_SETTINGS = {
    "user.name": "evalpin demo",
    "user.email": "demo@example.com",
    "commit.gpgsign": "false",
    "tag.gpgsign": "false",
    "core.autocrlf": "false",
    "core.hooksPath": ".git/hooks",
    "core.excludesFile": ".gitignore",
}


class Example:
    def __init__(self, folder: str | None, controls: Controls) -> None:
        root = Path(folder or tempfile.mkdtemp(prefix="evalpin-demo-")).resolve()
        if root.exists() and (not root.is_dir() or any(root.iterdir())):
            raise EvalpinError(f"{folder} is not an empty folder", hint="name a new one, or none")
        for name in ("evals", "refund_agent"):
            shutil.copytree(
                shipped(name), root / name, ignore=shutil.ignore_patterns("__pycache__", "runs", "pins.lock")
            )
        (root / ".gitignore").write_text("__pycache__/\n", newline="\n")
        run_git(root, "init", "--initial-branch=main", "--template=")
        self.project, self.controls = Project(root), controls
        for key, value in _SETTINGS.items():
            self.git("config", key, value)

    def git(self, *arguments: str) -> str:
        return self.project.repository.text(*arguments)

    def suite(self) -> Suite:
        return Suite(WorkTree(self.project))

    def edit(self, edits: tuple[Edit, ...]) -> None:
        for path, old, new in edits:
            file = self.project.root / path
            text = file.read_text("utf-8")
            if old and text.count(old) != 1:
                raise EvalpinError(
                    f"{path} is not the file that the demo expects", hint="install evalpin again"
                )
            file.write_text(text.replace(old, new) if old else text + new, "utf-8", newline="\n")

    def commit(self, message: str) -> None:
        lock_suite(self.suite())
        self.git("add", "--all")
        self.git("commit", "-m", message)

    def run(self, name: str) -> Run:
        return launch(self.suite(), Plan(name), self.controls)
