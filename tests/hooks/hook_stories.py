"""Repositories with the hooks installed, and the steps that the tests share."""

import os
import shutil

import pytest
from support import CASES, Repo

STALE = "cases changed since suite v1 was locked: edited `c0`"
PROMPT = "evals/judges/tone/prompt.md"
# It leaves a file behind, which shows whether a hook ran it.
GRADER = """\
    import os, pathlib
    if os.environ.get("TRACE"):
        pathlib.Path(os.environ["TRACE"]).touch()
    def grade(item):
        return "rude" not in item["output"]
    """


@pytest.fixture(scope="session")
def template(tmp_path_factory, private_environment):
    repo = Repo.create(tmp_path_factory.mktemp("hooks") / "template").scaffold()
    repo.evalpin("hooks", "install")
    return repo


@pytest.fixture
def hooked(template, tmp_path):
    """The small project, with the hooks."""
    repo = Repo(shutil.copytree(template.root, tmp_path / "repo"))
    repo.git("update-index", "--refresh")
    return repo


@pytest.fixture
def bare(hooked):
    """The small project, with no hook."""
    shutil.rmtree(hooked.root / ".git/hooks")
    return hooked


def edit_case(repo, number=0):
    repo.replace(CASES, f'"q{number}"', f'"new q{number}"')


def stopped(repo, *arguments, env=None):
    """What a git command says when a hook stops it. No branch may have moved."""
    before = repo.git("for-each-ref")
    done = repo.call("git", *arguments, status=None, env=env)
    assert done.returncode, done.stdout + done.stderr
    assert repo.git("for-each-ref") == before
    return done.stdout + done.stderr


def force_commit(repo):
    repo.git("add", "--all")
    repo.git("commit", "--no-verify", "-m", "Past the hook")


def unrelated_commit(repo, path="notes.txt"):
    repo.write(path, os.urandom(4).hex())
    repo.git("add", path)
    assert repo.call("git", "commit", "-m", "Unrelated").stderr == ""


def add_remote(repo):
    repo.git("init", "--bare", "../origin.git")
    repo.git("remote", "add", "origin", (repo.root.parent / "origin.git").as_uri())
    repo.git("push", "--no-verify", "-u", "origin", "main")
    return Repo(repo.root.parent / "origin.git")


def script(repo, path, text):
    file = repo.write(path, text)
    file.chmod(0o755)
    return file


def calibrated_judge(repo):
    repo.judge("tone", GRADER, prompt="Is the reply polite?\n")
    labels = [
        {"id": f"l{n}", "input": f"q{n}", "output": f"{'kind' if n % 2 else 'rude'} {n}", "label": n % 2 == 1}
        for n in range(24)
    ]
    repo.rows("evals/judges/tone/calibration.jsonl", labels)
    repo.evalpin("calibrate", "tone")
    repo.lock_and_commit("Add a judge")
