"""`[harness]`: evalpin drives a stand-in for a team's own tool."""

import pytest

TOOL = """
    import json, os, sys
    import agent

    with open(os.environ["TOOL_LOG"], "a") as log:
        log.write("run\\n")
    wanted = open("judge.txt").read().strip()
    with open(sys.argv[1], "w") as out:
        for case in map(json.loads, open("cases.jsonl")):
            for trial in range(int(sys.argv[2])):
                answer = agent.respond(case["input"])
                passed = answer.startswith(case["expected"]) and wanted in answer
                print(json.dumps({"case": case["id"], "passed": passed, "output": answer}), file=out)
    sys.exit(1)
"""
SETTINGS = """
    [harness]
    command = ["python", "tool.py", "out.jsonl", "{trials}"]
    results = "out.jsonl"
    [cases]
    paths = ["cases.jsonl"]
    [judges.tone]
    paths = ["judge.txt"]
    deterministic = true
"""
OLD = {"a": "A please", "b": "wrong please", "c": "C", "d": "D please", "e": "E please", "e2": "E please"}
NEW = OLD | {"b": "B please", "d": "wrong please", "e2": "wrong please"}


def agent(repo, answers):
    repo.write("agent.py", f"def respond(text):\n    return {answers}[text]\n")


@pytest.fixture
def team(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("TOOL_LOG", str(tmp_path / "tool.log"))
    repo.tool_runs = lambda: (tmp_path / "tool.log").read_text().count("run")
    repo.write("tool.py", TOOL)
    repo.write("judge.txt", "please")
    repo.write("evals/evalpin.toml", SETTINGS)
    agent(repo, OLD)
    repo.rows("cases.jsonl", [{"id": name, "input": name, "expected": name.upper()} for name in "abcde"])
    repo.lock_and_commit()
    return repo


def change_everything(repo):
    agent(repo, NEW)
    repo.write("judge.txt", "")
    repo.replace("cases.jsonl", '"input": "e"', '"input": "e2"')


def flips(result):
    effects = result["effects"].items()
    assert sum(each["delta"] for _, each in effects) == pytest.approx(result["after"] - result["before"])
    return {step: (each["fixed"], each["broke"]) for step, each in effects if each["fixed"] or each["broke"]}


RIGHT = {"agent": (["b"], ["d"]), "judges": (["c"], []), "cases": ([], ["e"])}


def test_run_keeps_what_was_asked_for_and_pins_no_results(team):
    first = team.json("run")
    assert first["score"] == pytest.approx(3 / 5)
    second = team.json("run", "--cases", "b", "--trials", "2")
    assert second["outcomes"] == {"b": ["fail", "fail"]}
    assert second["pins"] == first["pins"]


def test_a_tool_with_fixed_repeats_is_run_until_there_are_enough(team):
    team.replace("evals/evalpin.toml", '"out.jsonl", "{trials}"', '"{results}", "2"')
    assert team.json("run")["outcomes"]["a"] == ["pass"] * 2
    assert team.json("run", "--trials", "3")["outcomes"]["a"] == ["pass"] * 3
    assert team.tool_runs() == 3
    assert not (team.root / "out.jsonl").exists()


def test_a_stale_results_file_is_never_read(team):
    team.evalpin("run")
    team.write("tool.py", "import sys\nsys.exit('no such model')\n")
    error = team.evalpin("run", status=3).stderr
    assert "wrote no new `out.jsonl`" in error
    assert "no such model" in error


def test_a_harness_that_hangs_or_edits_pinned_files_leaves_no_record(team):
    team.write("tool.py", TOOL.replace("sys.exit(1)", "open('agent.py', 'a').write('#')"))
    assert "agent.py changed during the run" in team.evalpin("run", status=3).stderr
    team.write("tool.py", "import time\ntime.sleep(60)\n")
    team.replace("evals/evalpin.toml", "[cases]", "timeout = 0.3\n[cases]")
    assert "did not finish" in team.evalpin("run", status=3).stderr
    assert not list(team.root.glob("evals/runs/*"))


def test_each_flip_lands_on_its_step_and_no_step_is_paid_for_twice(team):
    team.evalpin("run")
    change_everything(team)
    team.evalpin("run")
    status = team.git("status", "--porcelain")
    assert team.json("attribute", "--dry-run")["calls"] == {"agent": 10, "judge": 0, "harness": 2}
    assert team.tool_runs() == 2
    result = team.json("attribute")
    assert flips(result) == RIGHT
    assert any("samples the agent anew" in note for note in result["notes"])
    assert team.tool_runs() == 4
    assert team.json("attribute", "--dry-run")["calls"]["agent"] == 0
    assert flips(team.json("attribute")) == RIGHT
    assert team.tool_runs() == 4
    assert team.git("status", "--porcelain") == status


def test_revisions_run_in_copies_even_with_old_results_committed_and_files_moved(team):
    team.call("python", "tool.py", "out.jsonl", "1", status=1)
    team.commit()
    change_everything(team)
    team.lock_and_commit()
    agent(team, {})
    assert team.json("attribute", "HEAD~1", "HEAD", "--dry-run")["calls"]["harness"] == 4
    assert flips(team.json("attribute", "HEAD~1", "HEAD")) == RIGHT
    assert team.tool_runs() == 1 + 4


def test_a_file_that_holds_agent_and_judge_makes_their_steps_one(team):
    team.replace("evals/evalpin.toml", "[cases]", 'mixed = ["judge.txt"]\n[cases]')
    team.commit()
    change_everything(team)
    result = team.json("attribute", "HEAD", ".")
    assert flips(result) == {"combined": (["b", "c"], ["d"]), "cases": ([], ["e"])}
    assert result["effects"]["combined"]["covers"] == ["agent", "judges"]
    assert "`judge.txt` changed, and the agent and the judges share it" in result["notes"][0]


def test_noise_on_a_case_that_was_not_edited_is_not_put_down_to_the_edit(team, monkeypatch):
    team.write(
        "agent.py", f"import os\ndef respond(text):\n    return os.getenv('MOOD_' + text, {NEW}[text])\n"
    )
    team.evalpin("run")
    team.replace("cases.jsonl", '"input": "e"', '"input": "e2"')
    monkeypatch.setenv("MOOD_a", "wrong")
    team.evalpin("run")
    assert flips(team.json("attribute")) == {"cases": ([], ["e"]), "rerun": ([], ["a"])}
    team.write("judge.txt", "")
    monkeypatch.delenv("MOOD_a")
    team.evalpin("run")
    assert any("`a` are not known to be the same" in note for note in team.json("attribute")["notes"])
    assert team.tool_runs() == 3


def test_a_step_that_cannot_run_leaves_the_answer_undecided(team):
    team.evalpin("run")
    change_everything(team)
    team.git("mv", "cases.jsonl", "new.jsonl")
    for path in ("tool.py", "evals/evalpin.toml"):
        team.replace(path, "cases.jsonl", "new.jsonl")
    team.evalpin("run")
    result = team.json("attribute", status=3)
    assert list(flips(result)) == ["combined"]


def test_recorded_results_without_a_harness_say_what_is_missing(team):
    team.write("evals/evalpin.toml", SETTINGS[SETTINGS.index("    [cases]") :])
    for _ in range(2):
        team.call("python", "tool.py", "out.jsonl", "1", status=1)
        team.evalpin("record", "out.jsonl")
        if team.tool_runs() == 1:
            change_everything(team)
    result = team.json("attribute")
    assert list(flips(result)) == ["combined"]
    assert "set [harness]" in result["notes"][0]


def test_another_threshold_is_not_taken_for_noise(team):
    team.write("scores.csv", "case,score\n" + "".join(f"{name},0.6\n" for name in "abcde"))
    for bar in ("0.5", "0.7"):
        team.evalpin("record", "scores.csv", "--threshold", bar)
    assert team.json("attribute")["effects"]["combined"]["covers"] == ["rerun", "judges"]


def test_results_under_different_thresholds_are_not_merged(team):
    parts = []
    for cases, bar in (("ab", "0.5"), ("cde", "0.7")):
        team.write("evals/reports/scores.csv", "case,score\n" + "".join(f"{name},0.6\n" for name in cases))
        parts.append(team.json("record", "evals/reports/scores.csv", "--threshold", bar, status=3)["id"])
    assert "different thresholds" in team.evalpin("merge", *parts, status=2).stderr


@pytest.mark.parametrize("path", ["../out.jsonl", "/tmp/out.jsonl", ".git/config"])
def test_results_outside_the_project_are_refused(team, path):
    team.replace("evals/evalpin.toml", 'results = "out.jsonl"', f'results = "{path}"')
    assert "outside the project" in team.evalpin("run", status=2).stderr


def test_results_that_cannot_be_read_are_not_lost(team):
    team.replace("evals/evalpin.toml", '"out.jsonl", "{trials}"', '"{results}", "1"')
    team.replace("tool.py", '"passed": passed', '"score": 0.9 * passed')
    path = team.evalpin("run", status=2).stderr.removeprefix("error: ").partition(":")[0]
    assert team.json("record", path, "--threshold", "0.5")["score"] == pytest.approx(3 / 5)


@pytest.mark.parametrize(("options", "status"), [(("--max-calls", "4"), 3), (("--shard", "1/2"), 2)])
def test_what_a_harness_cannot_honour_is_refused_before_it_runs(team, tmp_path, options, status):
    assert options[0] in team.evalpin("run", *options, status=status).stderr
    assert not (tmp_path / "tool.log").exists()


def test_a_gate_drives_the_harness(team):
    rules = "on_pull_request:\n  some:\n    cases: all\n    block_if: pass_rate < 50%\n"
    team.write("evals/gates.yml", rules)
    team.commit()
    assert team.json("gate", "on_pull_request", "--base", "HEAD")["verdict"] == "pass"
    agent(team, OLD | {"a": "wrong", "d": "wrong"})
    assert team.json("gate", "on_pull_request", "--base", "HEAD", status=1)["verdict"] == "block"


def test_rubrics_get_their_own_step_in_a_project_below_the_repository_root(team):
    team.write("style.md", "")
    team.replace(
        "tool.py", "and wanted in answer", 'and wanted in answer and answer != open("style.md").read()'
    )
    team.replace("evals/evalpin.toml", "[cases]", '[rubrics]\nstyle = "style.md"\n[cases]')
    team.commit()
    (team.root / "sub").mkdir()
    team.git("mv", *team.git("ls-tree", "--name-only", "HEAD").split(), "sub")
    team.commit()
    team.root /= "sub"
    change_everything(team)
    team.write("style.md", "A please")
    result = team.json("attribute", "HEAD", ".")
    assert flips(result) == RIGHT | {"rubrics": ([], ["a"])}
    assert result["calls"]["harness"] == 5
