"""A real Dask scheduler and two workers, on loopback."""

import json
import os
import re
import socket
import subprocess
import sys
from types import SimpleNamespace

import pytest
from runner_support import Lab, alive, eventually

from evalpin.errors import Undecided
from evalpin.pins.agent import AgentCode
from evalpin.runner import outpost
from evalpin.runner.bench import Bench, Controls
from evalpin.runner.processes import Children

pytest.importorskip("distributed")
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
AGENT = """
    def respond(text, context):
        log(f"{os.getppid()} {os.getpid()} {os.getcwd()}")
        while text == "q9" and os.getcwd() != os.environ["HOME_PROJECT"] and not logged("go"):
            log(os.getppid(), "waiting")
            time.sleep(0.05)
        if text == "q3": os._exit(1)
        if text == "q4": raise ValueError(*map(os.environ.get, ("WORKER_KEY", "CLIENT_KEY")), os.path.exists(".env"))
        if text == "q5" and logged("unpinned"): open(".env")
        suffix = open(os.path.join(context["fixtures"], "suffix.txt")).read()
        return text.upper() + suffix * (int(text[1:]) % 4 == context["trial"])
"""


@pytest.fixture
def lab(repo, monkeypatch):
    lab = Lab(repo, monkeypatch)
    monkeypatch.setenv("HOME_PROJECT", str(repo.root.resolve()))
    monkeypatch.setenv("AGENT_MODEL", "small")
    lab.agent(AGENT, 'env = ["AGENT_MODEL"]\n')
    lab.judge("j", "def grade(item): return item['input'] != 'q2'")
    repo.write("evals/fixtures/suffix.txt", "!")
    repo.write(".gitignore", "__pycache__/\n.env\n")
    repo.write(".env", "CLIENT_KEY=not-for-workers")
    lab.numbered(12)
    repo.lock_and_commit()
    return lab


@pytest.fixture
def cluster(lab, tmp_path):
    def dask(program, *arguments):
        command = [sys.executable, "-m", f"distributed.cli.dask_{program}", *LOOPBACK, *arguments]
        env = os.environ | {"WORKER_KEY": "the-workers-secret", "DASK_TEMPORARY_DIRECTORY": str(tmp_path)}
        return subprocess.Popen(
            [*command, "--scheduler-file", file], cwd=tmp_path, env=env, stderr=subprocess.DEVNULL
        )

    file = tmp_path / "scheduler.json"
    scheduler = dask("scheduler", "--port", "0")
    workers = [dask("worker", "--nthreads", "2", "--no-nanny") for _ in range(2)]
    try:
        eventually(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        address = json.loads(file.read_text())["address"]
        from distributed import Client

        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, 60)
        yield SimpleNamespace(address=address, workers={worker.pid: worker for worker in workers})
    finally:
        for process in (*workers, scheduler):
            process.kill()
            process.wait()


def nothing_is_left(lab):
    pids = {line.split()[1] for line in lab.logged()}
    return not any(map(alive, pids)) and not list(lab.temp.glob("evalpin-*"))


def test_a_cluster_gives_the_local_record_though_its_client_and_a_worker_die(lab, cluster):
    local = lab.run("--trials", 2)
    (lab.logs / "calls").unlink()
    remote = ("--trials", 2, "--scheduler", cluster.address)
    said = lab.repo.evalpin("run", *remote, status=2, env={"AGENT_MODEL": "large"}).stderr
    assert "other values of AGENT_MODEL" in said and not lab.logged()

    with lab.start("run", *remote) as client:
        eventually(lambda: lab.logged("waiting"))
        client.kill()
    eventually(lambda: nothing_is_left(lab))

    (lab.logs / "waiting").unlink()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CLIENT_KEY", "not-for-workers")
        client = lab.start("run", "--resume", "--json", *remote)
    eventually(lambda: lab.logged("waiting"))
    cluster.workers[int(lab.logged("waiting")[0])].kill()
    lab.flag("go")
    printed, said = client.communicate()
    # The scheduler may wait 30 seconds for the dead worker, which is long enough for a line of progress.
    assert (client.returncode, re.sub(r"(?m)^trials: \d+ of 24\n", "", said)) == (0, "")
    run = json.loads(printed)
    assert (run["outcomes"], run["pins"]) == (local["outcomes"], local["pins"])
    assert {int(line.split()[0]) for line in lab.logged()} == cluster.workers.keys()
    assert not any(line.endswith(str(lab.repo.root)) for line in lab.logged())
    assert "('$WORKER_KEY', None, False)" in lab.repo.evalpin("show", "--all").stdout
    lab.flag("unpinned")
    assert "the workers lack .env" in lab.repo.evalpin("run", "--cases", "q5", *remote, status=3).stdout
    eventually(lambda: nothing_is_left(lab))


def test_a_worker_refuses_files_that_are_not_the_pinned_ones(lab):
    suite, folders = lab.repo.suite(), Children()
    with Bench(suite.config, Controls()) as bench:
        agent = bench.agent(AgentCode(suite))
        _ = agent.code.code, suite.pins
        lab.repo.write("agent.py", "def respond(text): return 'other'")
        parcel = outpost.pack(agent, "")
    with pytest.raises(Undecided, match="do not have the run's pins"):
        outpost.Outpost(parcel, folders)
    folders.close()


def test_a_bad_address_is_named(lab):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"nonsense://127.0.0.1:{unused.getsockname()[1]}"
        assert "no scheduler's address" in lab.repo.evalpin("run", "--scheduler", address, status=2).stderr
