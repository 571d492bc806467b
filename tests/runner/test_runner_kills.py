"""`run`, `lock` and `calibrate` killed at random moments. EVALPIN_KILLS=200 gives the long version."""

import json
import os
import re
import shutil
import subprocess
import time
import tomllib
from collections import Counter
from contextlib import suppress
from random import Random

import pytest
from runner_support import Lab, alive, eventually
from support import CASES

from evalpin.git.project import Project
from evalpin.runs.journal import unfinished
from evalpin.runs.ledger import Ledger, answer_key
from evalpin.runs.store import list_runs

KILLS, JOBS = int(os.environ.get("EVALPIN_KILLS", "12")), 3
LOCK, EVIDENCE = "evals/pins.lock", "evals/judges/tone/calibration.lock"


@pytest.fixture
def lab(repo, monkeypatch):
    lab = Lab(repo, monkeypatch)
    lab.agent("""
        def respond(text, context):
            log(os.getpid(), "pids")
            log(f"{text} {context['trial']}")
            time.sleep(0.015)
            return text.upper() if (int(text[1:]) + context["trial"]) % 4 else "wrong"
    """)
    judge = """
        def grade(item):
            log(item["input"], "judged")
            time.sleep(0.015)
            return item["output"][-1] != "7"
    """
    lab.judge("tone", judge, prompt="Is it polite?")
    rows = [
        {"id": f"l{n}", "input": f"l{n}", "output": f"{n}x{n % 2 * 7}", "label": not n % 2} for n in range(60)
    ]
    repo.rows("evals/judges/tone/calibration.jsonl", rows)
    lab.numbered(20)
    repo.lock_and_commit()
    return lab


def is_probe(path):
    """Python tries the temporary folder out with such a file, and a kill can leave it behind."""
    with suppress(OSError):
        return re.fullmatch("[a-z0-9_]{8}", path.name) and path.read_bytes() in (b"", b"blat")
    return False


class Killer:
    def __init__(self, lab, seed, *command):
        self.lab, self.random, self.kills = lab, Random(seed), 0
        lab.repo.evalpin(*command)
        started = time.monotonic()
        self.reference = lab.repo.json(*command)
        self.seconds = time.monotonic() - started

    def leftovers(self):
        return [path for path in self.lab.temp.iterdir() if not is_probe(path)]

    def finishes(self, *command):
        """Whether the command got to its end before its moment came. If not, all files must still open."""
        with self.lab.start(*command) as process:
            try:
                _, said = process.communicate(timeout=self.random.uniform(0, self.seconds))
            except subprocess.TimeoutExpired:
                process.kill()
            else:
                assert process.returncode == 0, said
                return True
        self.kills += 1
        eventually(lambda: not any(map(alive, set(self.lab.logged("pids")))) and not self.leftovers())
        (self.lab.logs / "pids").write_text("")
        root = self.lab.repo.root
        assert not list_runs(Project(root)).damaged
        for path in root.glob("evals/**/*.lock"):
            assert tomllib.loads(path.read_text())["format"] == 1
        for path in root.glob(".git/evalpin/unfinished/*.json"):
            assert json.loads(path.read_text())["header"]
        return False


def test_a_killed_run_loses_nothing_and_pays_for_nothing_twice(lab):
    # Uncommitted, so that a kill can also fall in the making of the private ref.
    lab.repo.write("agent.py", lab.repo.read("agent.py") + "# edited\n")
    killer = Killer(lab, 1, "run", "--trials", 2, "--jobs", JOBS)
    project, cases = Project(lab.repo.root), lab.repo.suite().cases
    reference = json.loads((lab.repo.root / killer.reference["path"]).read_text())
    while killer.kills < KILLS * 0.6:
        shutil.rmtree(lab.repo.root / "evals/runs")
        for name in ("calls", "judged"):
            (lab.logs / name).write_text("")
        before, stored = killer.kills, {}
        while (open_runs := unfinished(project)) or not lab.records():
            if not killer.finishes("run", "--trials", 2, "--jobs", JOBS, *["--resume"] * len(open_runs)):
                for started in unfinished(project):
                    ledger, calls = Ledger(project, started["header"]["id"]), Counter(lab.logged())
                    now = {
                        f"{name} {trial}"
                        for name, case in cases.items()
                        for trial in range(2)
                        if answer_key(name, case.digests.input, trial) in ledger
                    }
                    assert now >= stored.keys()
                    stored = {trial: calls[trial] for trial in now} | stored
        calls, in_flight = Counter(lab.logged()), (killer.kills - before) * JOBS
        assert {trial: calls[trial] for trial in stored} == stored
        assert len(calls) == 40 and calls.total() + len(lab.logged("judged")) <= 80 + in_flight
        [record] = [json.loads(path.read_text()) for path in lab.records()]
        for field in reference.keys() - {"id", "created", "uncommitted", "usage"}:
            assert record[field] == reference[field]
        assert [used["calls"] for used in record["usage"].values()] == [40, 40]
    lab.repo.git("fsck", "--no-dangling")
    print(f"run: {killer.kills} kills")


def test_a_killed_lock_leaves_the_old_file_or_the_new(lab):
    killer = Killer(lab, 2, "lock")
    while killer.kills < KILLS * 0.2:
        old = lab.repo.read(LOCK)
        lab.repo.write(CASES, lab.repo.read(CASES).replace('"Q1', '"Q10', 1))
        killer.finishes("lock")
        left = lab.repo.read(LOCK)
        lab.repo.evalpin("lock")
        assert old != lab.repo.read(LOCK)
        assert left in (old, lab.repo.read(LOCK))
        assert "-tmp" not in lab.repo.git("status", "--short")
    print(f"lock: {killer.kills} kills")


def test_a_killed_calibration_picks_up(lab):
    killer = Killer(lab, 3, "calibrate", "tone", "--fresh", "--jobs", JOBS)
    reference = lab.repo.read(EVIDENCE)
    while killer.kills < KILLS * 0.2:
        (lab.repo.root / EVIDENCE).unlink()
        shutil.rmtree(lab.repo.root / ".git/evalpin/outputs", ignore_errors=True)
        (lab.logs / "judged").write_text("")
        before = killer.kills
        while not killer.finishes("calibrate", "--jobs", JOBS):
            pass
        assert lab.repo.read(EVIDENCE) == reference
        assert 60 <= len(lab.logged("judged")) <= 60 + (killer.kills - before) * JOBS
    print(f"calibrate: {killer.kills} kills")
