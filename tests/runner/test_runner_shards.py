"""Shards, and joining them."""

import json

import pytest
from runner_support import Lab
from support import CASES

from evalpin.runner.plan import shard_of


@pytest.fixture
def lab(repo, monkeypatch):
    lab = Lab(repo, monkeypatch)
    lab.agent("""
        def respond(text, context):
            log(text)
            return {"output": text.upper() * (int(text[1:]) % 3 != context["trial"]), "cost": 0.5, "model": "m"}
    """)
    lab.judge("j", "def grade(item): return item['input'] != 'q2'")
    lab.numbered(12)
    repo.write(CASES, repo.read(CASES) + '{"id": "later", "input": "q0", "skip": true}\n')
    repo.lock_and_commit()
    return lab


def shards(lab, total, *arguments):
    return [lab.run("--shard", f"{n}/{total}", "--trials", 2, *arguments) for n in range(1, total + 1)]


def stored(lab, run):
    record = json.loads((lab.repo.root / run["path"]).read_text())
    for used in record["usage"].values():
        del used["seconds"]
    return {key: record[key] for key in record.keys() - {"id", "created", "source", "reused"}}


def test_a_case_keeps_its_shard_in_every_release():
    assert [shard_of(name, 4) for name in ("051", "a", "b", "é")] == [2, 3, 3, 4]


def test_all_shards_merged_equal_a_full_run_and_keep_their_outputs(lab):
    parts = shards(lab, 3)
    assert all(part["partial"] for part in parts) and len(lab.logged()) == 24
    merged = lab.repo.json("merge", *(part["path"] for part in reversed(parts)))
    assert stored(lab, merged) == stored(lab, lab.run("--trials", 2))
    assert not merged["partial"]
    lab.judge("j", "def grade(item): return True")
    assert lab.repo.json("regrade", merged["id"])["outcomes"]["q2"] == ["pass", "pass"]
    assert len(lab.logged()) == 48


def test_a_missing_shard_is_incomplete_and_can_be_made_up(lab):
    first, second, third = shards(lab, 3)
    merged = lab.repo.json("merge", first["id"], third["id"], "--name", "night", status=3)
    assert {name for name, trials in merged["outcomes"].items() if "missing" in trials} == (
        second["outcomes"].keys() - {"later"}
    )
    assert "2/3" in " ".join(merged["warnings"])
    whole = lab.run("--resume", "night")
    assert whole["outcomes"] == first["outcomes"] | second["outcomes"] | third["outcomes"]
    assert "2/3" not in " ".join(whole["warnings"])


def test_what_does_not_belong_together_is_refused(lab):
    def refusal(*options):
        other = lab.run(*options)["id"]
        before = lab.records()
        said = lab.repo.evalpin("merge", first, other, status=2).stderr
        assert lab.records() == before
        return said

    first = lab.run("--shard", "1/2")["id"]
    assert "overlap" in refusal("--shard", "1/2")
    assert "numbers of shards" in refusal("--shard", "2/3")
    assert "numbers of trials" in refusal("--shard", "2/2", "--trials", 2)
    lab.repo.replace("agent.py", "0.5", "0.6")
    assert "agent pins" in refusal("--shard", "2/2")
    for text in ("0/2", "3/2", "1", "a/b"):
        assert "is not a shard" in lab.repo.evalpin("run", "--shard", text, status=2).stderr


def test_an_empty_shard_succeeds_and_a_pick_stays_partial(lab):
    parts = shards(lab, 2, "--cases", "q1")
    assert sorted(len(part["outcomes"]) for part in parts) == [0, 1]
    merged = lab.repo.json("merge", *(part["id"] for part in parts))
    assert (list(merged["outcomes"]), merged["partial"]) == (["q1"], True)
    lab.repo.evalpin("log")
    assert "no unfinished run" in lab.repo.evalpin("run", "--resume", status=2).stderr


def test_each_shard_resumes_by_itself(lab):
    ids = [lab.run("--shard", f"{n}/2", "--max-calls", 1, status=3)["id"] for n in (1, 2)]
    assert [lab.run("--shard", f"{n}/2", "--resume")["id"] for n in (1, 2)] == ids
    assert len(lab.logged()) == 12
