"""evalpin beside its peers."""

import json
import os
import random
import shutil
import subprocess
import time
from pathlib import Path

import yaml
from inputs import SUITES, Shape, add_history, build, case, commit, copy_runs, edit_case, git, write
from timing import Job, medians, megabytes, once, row, table

NO_OP_HOOK = (
    "repos:\n- repo: local\n  hooks:\n  - {id: no-op, name: no-op, entry: 'true', language: system}\n"
)
SLEEPERS = {
    "sync": "import time\ndef respond(text):\n    time.sleep(0.1)\n    return 'ok'\n",
    "async": "import asyncio\nasync def respond(text):\n    await asyncio.sleep(0.1)\n    return 'ok'\n",
}


class Peers:
    def __init__(self, work: Path, peers: Path, rounds: int) -> None:
        self.work, self.peers, self.rounds = work, peers, rounds
        self.memory: list[tuple[str, float, int]] = []
        table("Against the peers", "work", "evalpin", "peer", "ratio", "target", "")

    def compare(self, name: str, ours: Job, peer: Job | float, target: float) -> None:
        mine, theirs = (
            medians(self.rounds, ours, peer) if isinstance(peer, Job) else (*medians(self.rounds, ours), peer)
        )
        ratio = mine / theirs
        row(
            name,
            f"{mine:.3f} s",
            f"{theirs:.3f} s",
            f"{ratio:.2f}",
            target,
            "met" if ratio <= target else "**missed**",
        )

    def dvc(self, root: Path, *words: str, prepare=None) -> Job:
        env = {"DVC_NO_ANALYTICS": "1", "DVC_SITE_CACHE_DIR": str(root.with_name(root.name + "-site"))}
        return Job([self.peers / "dvc", *words], root, prepare, env=env)

    def pins(self, size: str) -> None:
        shape = SUITES[size]
        ours = build(self.work / size, shape)
        theirs = Path(shutil.copytree(ours, self.work / f"{size}-dvc"))
        for words in (
            ["init"],
            ["config", "core.check_update", "false"],
            ["config", "core.analytics", "false"],
        ):
            once(self.dvc(theirs, *words))
        write(theirs / "dvc.yaml", "stages:\n  evals:\n    cmd: echo\n    deps: [evals/cases]\n")
        once(self.dvc(theirs, "commit", "-f"))
        commit(theirs)
        lock = Job(["evalpin", "lock"], ours)
        once(lock)
        commit(ours)
        once(Job(["evalpin", "hooks", "install"], ours))
        # Files written in the last two seconds are hashed anew by every command.
        time.sleep(2)
        status, small = self.dvc(theirs, "status"), size == "small"
        hook = ["sh", ".git/hooks/pre-commit"]

        def stage_note() -> None:
            write(ours / "notes.txt", str(random.random()))
            git(ours, "add", "notes.txt")

        def stage_case() -> None:
            edit_case(ours, shape)
            once(lock)
            git(ours, "add", "evals")

        def fresh(root: Path) -> None:
            for suffix in ("-clone", "-clone-site"):
                shutil.rmtree(f"{root}{suffix}", ignore_errors=True)
            git(root, "clone", "-q", ".", f"{root}-clone")

        write(ours / "hooks.yaml", NO_OP_HOOK)
        git(ours, "add", "hooks.yaml")
        pre_commit = Job(
            [self.peers / "pre-commit", "run", "-c", "hooks.yaml"],
            ours,
            env={"PRE_COMMIT_HOME": str(self.work / "pre-commit")},
        )
        self.compare(f"hook, nothing pinned, {size}", Job(hook, ours, stage_note), pre_commit, 0.5)
        self.compare(f"hook, one case edited, {size}", Job(hook, ours, stage_case), status, 0.33)
        self.memory.append((f"hook, {size}", megabytes(Job(hook, ours, stage_case)), 50))
        for command in ("verify", "status"):
            self.compare(f"`{command}`, warm, {size}", Job(["evalpin", command], ours), status, 0.5)
        cold = Job(["evalpin", "verify"], Path(f"{ours}-clone"), lambda: fresh(ours))
        cold_peer = self.dvc(Path(f"{theirs}-clone"), "status", prepare=lambda: fresh(theirs))
        self.compare(f"`verify`, fresh clone, {size}", cold, cold_peer, 0.6 if small else 2)
        self.memory.append((f"`verify`, fresh clone, {size}", megabytes(cold), 300))
        edited = lock._replace(prepare=lambda: edit_case(ours, shape))
        edited_peer = self.dvc(theirs, "commit", "-f", prepare=lambda: edit_case(theirs, shape))
        self.compare(f"`lock`, one edit, {size}", edited, edited_peer, 0.6 if small else 1)

    def runs(self) -> None:
        for shape, trials in ((Shape(120, 6), 5), (Shape(2000, 40), 1)):
            root = self.locked(f"run-{shape.cases}", shape)
            rng = random.Random(0)
            cases = [case(number, shape, rng) for number in range(shape.cases)]
            rows = [{"name": each["id"], "inputs": each["input"], "expected_output": "ok"} for each in cases]
            theirs = self.work / f"peer-{shape.cases}"
            write(
                theirs / "cases.yaml",
                yaml.safe_dump({"name": "cases", "cases": rows, "evaluators": ["EqualsExpected"]}),
            )
            script = Path(__file__).with_name("peer_pydantic_evals.py")
            peer = Job([self.peers / "python", script, "cases.yaml", str(trials), "4", "0"], theirs)
            self.compare(
                f"`run`, {shape.cases:,} × {trials}",
                Job(["evalpin", "run", "--trials", str(trials)], root),
                peer,
                0.5,
            )
        for kind, agent in SLEEPERS.items():
            root = self.locked(f"run-{kind}", Shape(120, 6), agent)
            job = Job(["evalpin", "run", "--trials", "5", "--jobs", "32"], root)
            self.compare(f"`run`, 600 × 100 ms, 32 at once, {kind}", job, 1.9, 1.25)

    def locked(self, name: str, shape: Shape, *agent: str) -> Path:
        root = build(self.work / name, shape, *agent)
        write(root / "evals/gates.yml", "pr:\n  golden:\n    trials: 5\n    block_if: pass_rate < 95%\n")
        once(Job(["evalpin", "lock"], root))
        commit(root)
        return root

    def reading(self) -> None:
        root = self.locked("reading", Shape(120, 6))
        version = Job(["evalpin", "--version"], root)
        for name in "ab":
            once(Job(["evalpin", "run", "--trials", "5", "--name", name], root))
        for words in (["show", "b"], ["compare", "a", "b"], ["gate", "pr", "--run", "b"]):
            self.compare(f"`{words[0]}`, 120 × 5", Job(["evalpin", *words], root), version, 2.5)

        path = root / "evals/cases/golden/00000.yaml"
        write(path, path.read_text("utf-8").replace("edit0", "edit1", 3))
        write(root / "agent.py", (root / "agent.py").read_text("utf-8") + "# edited\n")
        once(Job(["evalpin", "run", "--trials", "5"], root))
        printed = subprocess.run(
            ["evalpin", "attribute", "--json"], cwd=root, capture_output=True, check=True
        ).stdout
        calls = json.loads(printed)["calls"]["agent"]
        row(
            "`attribute`, 3 inputs edited",
            f"{calls} calls",
            "600 calls",
            f"{calls / 600:.3f}",
            "15 calls",
            "met" if calls <= 15 else "**missed**",
        )

        root = self.locked("log", Shape(1000, 20))
        once(Job(["evalpin", "run"], root))
        copy_runs(next((root / "evals/runs").glob("*.json")), 999)
        self.compare("`log`, 1,000 runs of 1,000 cases", Job(["evalpin", "log"], root), version, 5)
        root = self.locked("why", Shape(120, 6))
        add_history(root, Shape(120, 6), 10_000)
        self.compare("`why`, 10,000 commits", Job(["evalpin", "why", "case-000000"], root), version, 5)

    def finish(self) -> None:
        if self.memory and os.name != "nt":
            table("Peak memory", "work", "MB", "target")
            for name, used, target in self.memory:
                row(name, f"{used:.0f}", target)
