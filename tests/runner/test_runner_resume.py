"""Caps, interruptions, edits and damage: what is kept, and how a run goes on."""

import json
import shutil
import signal
import subprocess
import sys
import time
from random import Random

import pytest
from runner_support import Lab, alive, eventually

from evalpin.analysis.launch import launch
from evalpin.errors import Undecided
from evalpin.git.project import Project
from evalpin.runner.bench import Controls
from evalpin.runner.plan import Plan
from evalpin.runs.ledger import Ledger

posix = pytest.mark.skipif(sys.platform == "win32", reason="it uses POSIX signals and limits")
# It waits at the input `wait` until the flag `go` is set.
AGENT = """
    def respond(text):
        log(text)
        log(os.getpid(), "pids")
        while text == "wait" and not logged("go"):
            time.sleep(0.01)
        return {"output": text.upper(), "cost": 0.1}
"""
ALL_PASS = dict.fromkeys(["a", "b", "wait", "z"], "pass")


@pytest.fixture
def lab(repo, monkeypatch):
    lab = Lab(repo, monkeypatch)
    lab.agent(AGENT, 'env = ["AGENT_MODEL"]\n[run]\nretries = 0\n')
    lab.cases(*ALL_PASS)
    return lab


def waiting_run(lab, *arguments):
    process = lab.start("run", "--jobs", 1, *arguments)
    eventually(lambda: "wait" in lab.logged())
    return process


def test_max_calls_is_never_overshot_and_resume_replaces_the_record(lab):
    lab.judge("j", "def grade(item): log('judge'); return True")
    lab.numbered(10)
    done = lab.repo.evalpin("run", "--name", "n", "--trials", 2, "--jobs", 8, "--max-calls", 13, status=3)
    [path] = lab.records()
    first = json.loads(path.read_text())
    assert len(lab.logged()) == 13
    assert f"evalpin run --resume {first['id']}" in done.stderr and "--max-calls 13" in done.stdout
    assert "other options" in lab.repo.evalpin("run", "--resume", "--trials", 3, status=2).stderr
    run = lab.run("--resume", first["id"], "--max-calls", 27)
    assert (run["id"], run["name"], run["counts"]["pass"], len(lab.logged())) == (first["id"], "n", 20, 40)
    assert lab.records() == [path] and json.loads(path.read_text())["resumed"] >= 7
    assert "no unfinished run" in lab.repo.evalpin("run", "--resume", status=2).stderr
    assert "is complete" in lab.repo.evalpin("run", "--resume", "n", status=2).stderr


def test_max_cost_stops_and_does_not_pretend_where_no_cost_is_known(lab):
    lab.numbered(60)
    assert lab.run("--jobs", 1, "--max-cost", 0.8, status=3)["counts"]["pass"] == 8
    lab.agent("def respond(text): return text.upper()")
    assert "reported a cost" in lab.repo.evalpin("run", "--jobs", 1, "--max-cost", 5, status=3).stdout


def test_a_deadline_drops_calls_in_flight(lab):
    controls = Controls(jobs=1, deadline=time.monotonic() + 3)
    cases = launch(lab.repo.suite(), Plan(), controls).record["cases"]
    assert (cases["wait"]["outcomes"], cases["z"]["outcomes"]) == ("-", "-")
    assert not any(map(alive, lab.logged("pids")))
    lab.flag("go")
    assert lab.outcomes("--resume") == ALL_PASS


def test_only_ungraded_verdicts_are_asked_again(lab):
    lab.cases("a", "b", "c")
    source = """
        def grade(item):
            log(item["input"], "judged")
            assert item["input"] != "b" or logged("go")
            return item["input"] == "b"
    """
    lab.judge("j", source)
    assert lab.outcomes(status=3) == {"a": "fail", "b": "ungraded", "c": "fail"}
    lab.flag("go")
    assert lab.outcomes("--resume") == {"a": "fail", "b": "pass", "c": "fail"}
    assert (sorted(lab.logged()), sorted(lab.logged("judged"))) == (list("abc"), list("abbc"))


def test_resume_refuses_each_changed_pin(lab):
    lab.judge("j", "def grade(item): return True")
    lab.repo.write("evals/rubrics/r.md", "Be kind.\n")
    lab.flag("go")
    lab.run("--max-calls", 3, status=3)
    for path, old, new, what in [
        ("agent.py", "0.1}", "0.2}", "the agent's code"),
        ("evals/cases/core/cases.jsonl", "Z", "Y", "the cases"),
        ("evals/judges/j/grade.py", "True", "False", "the judges"),
        ("evals/rubrics/r.md", "kind", "curt", "the rubrics"),
    ]:
        text = lab.repo.read(path)
        lab.repo.replace(path, old, new)
        assert f"{what} changed" in lab.repo.evalpin("run", "--resume", status=2).stderr
        lab.repo.write(path, text.encode())
    assert "`env` values" in lab.repo.evalpin("run", "--resume", status=2, env={"AGENT_MODEL": "x"}).stderr
    assert lab.outcomes("--resume") == ALL_PASS
    assert len(lab.logged()) == 4


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_signal_leaves_no_process_and_loses_no_trial(lab, name):
    lab.repo.write("evals/fixtures/a.txt", "makes a temporary folder")
    process = waiting_run(lab)
    assert "another process" in lab.repo.evalpin("run", "--resume", status=2).stderr
    process.send_signal(getattr(signal, name))
    said = process.communicate()[1]
    assert name == "SIGKILL" or (process.returncode, "evalpin run --resume" in said) == (130, True)
    eventually(lambda: not any(map(alive, lab.logged("pids"))) and not list(lab.temp.iterdir()))
    assert not lab.records()
    lab.flag("go")
    assert lab.outcomes("--resume") == ALL_PASS
    assert sorted(lab.logged()) == ["a", "b", "wait", "wait", "z"]


@posix
def test_a_full_disk_is_named_and_can_be_resumed(lab):
    lab.agent("def respond(text): log(text); return text.upper() + ' ' * 30_000")
    lab.numbered(12)
    lab.repo.lock_and_commit()
    limited = (
        "import os, resource as r; r.setrlimit(r.RLIMIT_FSIZE, (200_000,) * 2); os.execvp('evalpin', %r)"
    )
    said = lab.repo.call(sys.executable, "-c", limited % ["evalpin", "run", "--jobs", "1"], status=2).stderr
    assert ".log: File too large" in said and "evalpin run --resume" in said
    assert lab.run("--resume")["score"] == 1
    assert len(lab.logged()) == 13


def test_an_edit_during_the_run_costs_only_what_came_after_it(lab):
    process, source = waiting_run(lab), lab.repo.read("agent.py")
    time.sleep(1)
    lab.repo.write("agent.py", source + "# edited\n")
    lab.repo.write("agent.py", source)
    lab.flag("go")
    said = process.communicate()[1]
    assert (process.returncode, lab.records()) == (3, [])
    assert "agent.py changed during the run" in said and "--resume" in said
    assert lab.outcomes("--resume") == ALL_PASS
    assert [lab.logged().count(text) for text in ("a", "b", "wait")] == [1, 1, 2]


def test_a_killed_writers_last_entries_count_only_while_its_files_are_unedited(lab, monkeypatch):
    monkeypatch.setattr("evalpin.runs.ledger._THRIFT", 1e12)
    project, source = Project(lab.repo.root), lab.repo.read("agent.py")
    for name in ("abandoned", "resumed"):
        writer = Ledger(project, name)
        writer.watch(["agent.py"], lambda: None)
        writer.put("1" * 32, "checked")
        writer.put("2" * 32, "not checked yet")
        writer._file.close()
        assert Ledger(project, name).get("2" * 32) == "not checked yet"
    with Ledger(project, "resumed") as successor:
        successor.watch(["agent.py"], lambda: None)
    time.sleep(0.02)
    lab.repo.write("agent.py", source)
    assert [Ledger(project, "abandoned").get(digit * 32) for digit in "12"] == ["checked", None]
    assert Ledger(project, "resumed").get("2" * 32) == "not checked yet"


def test_a_case_edited_during_the_run_is_pinned_as_it_ran(lab):
    pins = lab.repo.suite().pins
    process = waiting_run(lab, "--json")
    lab.cases("other")
    lab.flag("go")
    run = json.loads(process.communicate()[0])
    assert (run["pins"]["suite"], list(run["outcomes"])) == (pins["suite"], list(ALL_PASS))
    assert any("changed during the run" in warning for warning in run["warnings"])


def test_runs_side_by_side_keep_their_own_records(lab):
    processes = [lab.start("run", "--name", "same", "--json") for _ in range(3)]
    eventually(lambda: lab.logged().count("wait") == 3)
    lab.flag("go")
    runs = [json.loads(process.communicate()[0]) for process in processes]
    assert [run["score"] for run in runs] == [1, 1, 1]
    assert len(lab.records()) == 3


def test_a_record_alone_is_enough_to_resume_and_its_outcomes_stand(lab):
    lab.flag("go")
    lab.run("--jobs", 1, "--max-calls", 2, status=3)
    shutil.rmtree(lab.repo.root / ".git/evalpin")
    assert lab.outcomes("--resume") == ALL_PASS
    assert len(lab.logged()) == 4


def test_attribute_keeps_one_cap_over_its_runs_and_picks_up(lab):
    lab.numbered(6)
    lab.repo.lock_and_commit()
    lab.repo.replace("agent.py", "text.upper()", "text.upper().replace('1', 'x')")
    lab.repo.lock_and_commit()
    for made in (4, 8):
        said = lab.repo.evalpin("attribute", "HEAD~1", "HEAD", "--max-calls", 4, status=3).stderr
        assert len(lab.logged()) == made and "same command again" in said
    assert lab.repo.json("attribute", "HEAD~1", "HEAD", "--max-calls", 4)["effects"]["agent"]["broke"] == [
        "q1"
    ]
    assert len(lab.logged()) == 12
    assert "no unfinished run" in lab.repo.evalpin("run", "--resume", status=2).stderr


def test_a_finished_private_run_is_sampled_afresh(lab):
    lab.numbered(2)
    plan = Plan(private=True)
    with pytest.raises(Undecided, match="max-calls"):
        launch(lab.repo.suite(), plan, Controls(max_calls=1))
    ids = {launch(lab.repo.suite(), plan, Controls()).record["id"] for _ in range(2)}
    assert (len(ids), len(lab.logged())) == (2, 4)


def test_damaged_or_deleted_local_data_changes_no_answer(lab):
    lab.numbered(6)
    lab.judge("j", "def grade(item): return True")
    lab.repo.lock_and_commit()
    lab.run("--name", "old")
    lab.repo.replace("agent.py", "text.upper()", "text.upper().replace('1', 'x')")
    lab.judge("j", "def grade(item): return item['input'] != 'q2'")
    lab.repo.lock_and_commit()
    lab.run("--name", "new")

    def answers():
        effects = lab.repo.json("attribute", "old", "new")["effects"]
        moves = {step: (effect["delta"], effect["broke"]) for step, effect in effects.items()}
        return moves, lab.repo.json("lock")["pins"], lab.repo.json("show", "new"), lab.repo.json("log")

    expected, random, local = answers(), Random(4), lab.repo.root / ".git/evalpin"
    assert (expected[0]["agent"][1], expected[0]["judges"][1]) == (["q1"], ["q2"])
    for damage in (
        lambda data: bytes(byte ^ (random.random() < 0.002) for byte in data),
        lambda data: data[: len(data) // 2],
        lambda data: random.randbytes(len(data)),
    ):
        for path in filter(lambda path: path.is_file(), sorted(local.rglob("*"))):
            path.write_bytes(damage(path.read_bytes()))
        assert answers() == expected
    shutil.rmtree(local)
    assert answers() == expected


def test_a_damaged_record_is_named_and_the_log_goes_on(lab):
    lab.flag("go")
    lab.run("--name", "sound")
    path = lab.repo.root / lab.run("--name", "hurt")["path"]
    path.write_bytes(path.read_bytes()[:900])
    done = lab.repo.evalpin("log", status=None)
    assert "sound" in done.stdout and path.name in done.stdout + done.stderr
    assert path.name in lab.repo.evalpin("show", "hurt", status=2).stderr


def test_the_runs_own_log_in_the_project_is_no_edit_and_a_refusal_names_the_file(lab):
    lab.repo.write("evals/evalpin.toml", '[agent]\ncall = "agent:respond"\n')
    with (lab.repo.root / "run.log").open("a") as log:
        command = ["evalpin", "run", "--jobs", "1", "--max-calls", "3"]
        process = subprocess.Popen(command, cwd=lab.repo.root, stdout=log, stderr=log)
        eventually(lambda: "wait" in lab.logged())
        print("trials: 2 of 4", file=log, flush=True)
    lab.flag("go")
    process.wait()
    assert len(lab.records()) == 1
    assert "started (`run.log`)" in lab.repo.evalpin("run", "--resume", status=2).stderr
