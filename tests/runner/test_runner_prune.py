"""Removing old local data."""

import os
import shutil
import time

import pytest
from runner_support import Lab, eventually
from support import Repo


@pytest.fixture
def lab(repo, monkeypatch):
    lab = Lab(repo, monkeypatch)
    lab.cases("a", "b")
    repo.commit()
    lab.agent("""
        def respond(text):
            log(text)
            while logged("hold"):
                time.sleep(0.01)
            return text.upper()
    """)
    return lab


def kept(lab):
    outputs = {path.stem for path in lab.repo.root.glob(".git/evalpin/outputs/*")}
    return outputs, set(lab.repo.git("for-each-ref", "--format=%(refname:lstrip=3)", "refs/evalpin/").split())


def test_it_removes_the_old_and_keeps_what_is_needed(lab):
    long_ago = {"GIT_COMMITTER_DATE": "2001-01-01T00:00:00Z"}
    capped = lab.run("--max-calls", 1, status=3, env=long_ago)["id"]
    old, newest = (lab.run(env=long_ago)["id"] for _ in range(2))
    local = lab.repo.root / ".git/evalpin"
    for name in (f"outputs/{old}.graded.log", f"outputs/{newest}.fresh.log", "outputs/bisect-1.log"):
        (local / name).write_text("x")
    lab.repo.write(".git/evalpin/runs/p/2001-01-01-base-0123abcd.json", "{}")
    assert lab.repo.json("prune", "--keep", 0)["removed"] == []
    lab.repo.write(".git/evalpin/cache/0ld.sqlite", "x")
    for path in local.rglob("*"):
        os.utime(path, (time.time() - 40 * 86_400,) * 2)
    before, records = kept(lab), lab.records()
    planned = lab.repo.json("prune", "--keep", 1, "--dry-run")["removed"]
    assert f"{old}.graded.log" in lab.repo.evalpin("prune", "--keep", 1, "--dry-run").stdout
    assert kept(lab) == before
    assert lab.repo.json("prune", "--keep", 1)["removed"] == planned
    assert {each["kind"] for each in planned} == {"outputs", "private refs", "private runs", "caches"}
    assert kept(lab) == ({capped, newest, f"{newest}.fresh"}, {capped, newest})
    assert "Removed" in lab.repo.evalpin("prune", "--keep", 0, "--unfinished").stdout
    assert (kept(lab), lab.records()) == ((set(), set()), records)


def test_it_spares_a_run_that_is_going_on_and_other_projects(lab):
    other = Repo(lab.repo.root / "services/other")
    shutil.copytree(lab.repo.root / "evals", other.root / "evals")
    shutil.copy(lab.repo.root / "agent.py", other.root)
    theirs = other.json("run")["id"]
    lab.flag("hold")
    process = lab.start("run")
    eventually(lambda: len(lab.logged()) > 2)
    assert lab.repo.json("prune", "--older-than", 0, "--keep", 1, "--unfinished")["removed"] == []
    (lab.logs / "hold").unlink()
    process.communicate()
    assert process.returncode == 0 and theirs in kept(lab)[0]
