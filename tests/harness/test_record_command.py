"""`evalpin record`, as a team that runs another tool uses it."""

import json
import os
import time

import pytest
from support import CASES


@pytest.fixture
def team(repo):
    repo.write("agent.py", "ANSWER = 1\n")
    repo.write("helper.py", "")
    repo.rows(CASES, [{"id": name, "input": f"about {name}"} for name in "abc"])
    repo.lock_and_commit()
    return repo


def results(repo, path="results.jsonl", **outcomes):
    rows = [
        {"case": case, "trial": trial, "passed": letter == "P", "output": f"private answer {case}"}
        for case, letters in (outcomes or {"a": "P", "b": "F", "c": "P"}).items()
        for trial, letter in enumerate(letters)
    ]
    return repo.rows(path, rows)


def later(file, seconds=5):
    os.utime(file, (time.time() + seconds,) * 2)


def test_results_become_a_pinned_run_without_any_settings(team):
    results(team)
    run = team.json("record", "results.jsonl", "--name", "first")
    assert run["outcomes"] == {"a": ["pass"], "b": ["fail"], "c": ["pass"]}
    assert run["score"] == pytest.approx(2 / 3)
    assert run["pins"]["suite"] == team.json("lock")["pins"]["suite"]
    assert "private answer" not in team.read(run["path"])


def test_a_case_or_trial_that_the_file_lacks_makes_the_run_incomplete(team):
    results(team, a="PP", b="P")
    run = team.json("record", "results.jsonl", status=3)
    assert run["outcomes"] == {"a": ["pass", "pass"], "b": ["pass", "missing"], "c": ["missing", "missing"]}


def test_an_id_that_the_suite_lacks_is_refused(team):
    results(team, a="P", b="P", c="P", z="P")
    assert "has no case `z`" in team.evalpin("record", "results.jsonl", status=2).stderr


def test_outputs_of_tools_stay_out_of_the_agent_pin(team):
    results(team)
    first = team.json("record", "results.jsonl")["pins"]["agent"]
    for litter in (
        "logs/1.eval",
        ".deepeval/.latest_test_run.json",
        "sub/.pytest_cache/v/x",
        ".promptfoo/db",
    ):
        team.write(litter, "x")
    team.write("report.xml", '<?xml version="1.0"?>\n<testsuites></testsuites>')
    team.write("old.csv", "case,trial,passed\na,0,1\n")
    team.write("scores.csv", "id,score\na,1\nb,0\nc,1\n")
    assert team.json("record", "scores.csv", "--threshold", "0.5")["pins"]["agent"] == first
    results(team, "again.jsonl", a="F", b="F", c="F")
    team.commit()
    assert team.json("record", "again.jsonl")["pins"]["agent"] == first
    team.write("prices.csv", "id,score\nmug,20\n")
    results(team)
    assert team.json("record", "results.jsonl")["pins"]["agent"] != first


def test_results_made_just_before_a_commit_are_accepted(team):
    team.write("agent.py", "ANSWER = 2\n")
    (team.root / "helper.py").unlink()
    results(team, "out/results.jsonl")
    team.commit()
    team.write("evals/evalpin.toml", "[run]\ntrials = 1\n")
    team.evalpin("record", "out/results.jsonl")


@pytest.mark.parametrize("path", ["agent.py", CASES])
def test_results_older_than_an_edit_need_at(team, path):
    results(team)
    before = team.json("record", "results.jsonl")["pins"]
    later(team.write(path, team.read(path).replace("1", "2").replace("about", "on")))
    assert (
        f"older than the last change to `{path}`" in team.evalpin("record", "results.jsonl", status=2).stderr
    )
    assert team.json("record", "results.jsonl", "--at", "HEAD")["pins"] == before
    assert team.json("record", "results.jsonl", "--at", ".")["pins"] != before


def test_results_older_than_a_removal_are_refused(team):
    results(team)
    (team.root / "helper.py").unlink()
    later(team.root)
    assert "`helper.py`" in team.evalpin("record", "results.jsonl", status=2).stderr


def test_a_checkout_does_not_make_committed_results_fresh(team):
    results(team)
    team.commit()
    team.write("agent.py", "ANSWER = 2\n")
    team.commit()
    (team.root / "results.jsonl").unlink()
    team.git("checkout", "results.jsonl")
    assert "`agent.py`" in team.evalpin("record", "results.jsonl", status=2).stderr


def inspect_log(repo, commit, dirty):
    samples = [{"id": name, "epoch": 1, "scores": {"match": {"value": "C"}}} for name in "abc"]
    spec = {"revision": {"commit": commit[:7], "dirty": dirty}}
    repo.write("logs/run.json", json.dumps({"status": "success", "eval": spec, "samples": samples}))


def test_results_that_name_a_commit(team):
    old = team.git("rev-parse", "HEAD")
    team.write("agent.py", "ANSWER = 2\n")
    inspect_log(team, old, dirty=True)
    team.commit()
    team.evalpin("record", "logs/run.json")
    inspect_log(team, old, dirty=False)
    assert f"--at {old[:7]}" in team.evalpin("record", "logs/run.json", status=2).stderr
    team.evalpin("record", "logs/run.json", "--at", old)
    inspect_log(team, "abcdef1", dirty=True)
    assert "abcdef1" in team.evalpin("record", "logs/run.json", status=2).stderr


def promptfoo_rows(repo, **changes):
    grading = {"componentResults": [{"pass": True, "assertion": {"type": "contains"}}]}
    row = {"promptIdx": 0, "success": True, "gradingResult": grading, "response": {"output": "x"}} | changes
    repo.rows(
        "out.jsonl",
        [
            row | {"testCase": {"vars": {"q": f"about {name}"}}, "repeatIndex": n}
            for name in "abc"
            for n in (0, 1)
        ],
    )


def test_repeats_of_one_cached_answer_are_one_trial(team):
    promptfoo_rows(team, response={"output": "x", "cached": True})
    run = team.json("record", "out.jsonl", status=3)
    assert run["outcomes"]["a"] == ["pass", "missing"]
    assert "--no-cache" in team.evalpin("show", status=3).stdout


def test_a_grader_outage_beside_a_failure_is_ungraded(team):
    parts = [{"pass": False}, {"pass": False, "metadata": {"graderError": True}}]
    promptfoo_rows(team, success=False, gradingResult={"componentResults": parts})
    assert team.json("record", "out.jsonl", status=3)["outcomes"]["a"] == ["ungraded"] * 2


def test_an_input_that_two_cases_share_finds_neither(team):
    team.rows(
        CASES, [{"id": name, "input": f"about {text}"} for name, text in zip("abcd", "abcc", strict=True)]
    )
    promptfoo_rows(team)
    assert "is not that of one case" in team.evalpin("record", "out.jsonl", status=2).stderr


def test_a_threshold_is_stated_or_pinned_with_a_judge(team):
    team.write("scores.csv", "case,score\na,0.9\nb,0.6\nc,0.7\n")
    assert "--threshold" in team.evalpin("record", "scores.csv", status=2).stderr
    team.evalpin("record", "scores.csv", "--threshold", "high", status=2)
    assert team.json("record", "scores.csv", "--threshold", "0.8")["score"] == pytest.approx(1 / 3)
    team.write("evals/evalpin.toml", "[judges.tone]\nthreshold = 0.7\n")
    assert team.json("record", "scores.csv")["score"] == pytest.approx(2 / 3)


def test_results_with_another_input_than_the_suite_are_pointed_out(team):
    cases = [
        {"name": name, "input": f"about {name}", "metricsData": [{"name": "m", "score": 1, "success": True}]}
        for name in "abc"
    ]
    cases[2]["input"] = "something else"
    team.write("run.json", json.dumps({"testCases": cases}, indent=1))
    shown = team.evalpin("record", "run.json", "--threshold", "0.5").stdout
    assert "give `c` another input" in shown
    assert "The threshold was not used" in shown
    assert "no pin covers" not in shown
