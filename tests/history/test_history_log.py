import pytest
from support import CASES


def record(repo, name, failing=(), trials=5, cases=range(4)):
    rows = [{"case": f"c{n}", "trial": t, "passed": n not in failing} for n in cases for t in range(trials)]
    file = repo.rows("../results.jsonl", rows)
    return repo.json("record", file, "--name", name, "--at", ".", status=None)


def test_a_step_of_the_suite_is_never_a_drop(project):
    record(project, "a")
    project.replace("agent.py", "upper", "lower")
    project.replace(CASES, '"id": "c0"', '"id": "c0", "tags": ["t"]')
    project.lock_and_commit()
    record(project, "b", failing=[0, 1])
    project.replace(CASES, "Q2", "harder")
    record(project, "unlocked", failing=[0, 1, 2])
    project.lock_and_commit()
    record(project, "c", failing=[0, 1, 2])
    record(project, "d", failing=[0, 1, 2])
    runs = project.json("log")["runs"]
    assert [(r["score"], r["changed"], r["marks"], r["delta"], r["real"]) for r in runs] == [
        (1.0, [], [], None, None),
        (0.5, ["agent", "cases"], [], -0.5, True),
        (0.25, ["cases"], ["unlocked"], None, None),
        (0.25, ["cases"], [], None, None),
        (0.25, [], [], 0.0, None),
    ]
    assert all(run["low"] < run["score"] <= run["high"] for run in runs)
    text = project.evalpin("log", env={"COLUMNS": "80"}).stdout
    assert "-50.0 real" in text and "-25.0" not in text
    assert "Suite v2 → v3 (cases), 4 cases: not comparable with the above" in text
    assert max(map(len, text.splitlines())) <= 80
    assert [run["name"] for run in project.json("log", "--last", "2")["runs"]] == ["c", "d"]


def test_partial_and_damaged_runs_stay_out_of_the_trend(project):
    assert "no runs yet" in project.evalpin("log").stdout
    first = project.json("run")
    project.evalpin("run", "--cases", "c1")
    project.write("evals/runs/2020-01-01-cut-00000000.json", "{")
    project.evalpin("run")
    result = project.json("log")
    assert [run["marks"] for run in result["runs"]] == [[], ["partial"], []]
    assert result["runs"][2]["previous"] in first["path"]
    assert "2020-01-01-cut-00000000.json:1" in result["damaged"][0]
    assert "2020-01-01-cut" in project.evalpin("log").stdout


def test_flaky_cases_are_those_that_flip_with_equal_pins(project):
    record(project, "a", failing=[0])
    record(project, "b")
    project.replace("agent.py", "upper", "lower")
    record(project, "c", failing=[1])
    assert [case["id"] for case in project.json("log", "--flaky")["flaky"]] == ["c0"]


@pytest.fixture
def versions(project):
    project.git("switch", "-c", "side")
    project.replace(CASES, "Q1", "q1")
    project.lock_and_commit("Edit c1")
    project.git("switch", "main")
    project.git("merge", "--no-ff", "side", "-m", "Merge")
    project.write("evals/rubrics/tone.md", "Be kind.\n")
    project.replace(CASES, '"c3"', '"c9"')
    project.lock_and_commit("Add a rubric")
    return project


def test_suite_versions_name_their_commits_and_changes(versions):
    versions.replace(CASES, "Q2", "q2")
    versions.evalpin("lock")
    found = versions.json("log", "--suite")["versions"]
    assert [(v["version"], v["subject"], v["author"]) for v in found] == [
        (1, "Start", "Test"),
        (2, "Edit c1", "Test"),
        (3, "Add a rubric", "Test"),
        (4, None, None),
    ]
    assert found[2]["changes"] == {
        "cases": {"added": ["c9"], "removed": ["c3"], "edited": []},
        "rubrics": {"added": ["tone"], "removed": [], "edited": []},
    }
    assert "cases: edited `c2`" in versions.evalpin("log", "--suite", "--last", "1").stdout


def test_a_shallow_clone_says_that_versions_are_hidden(versions, tmp_path):
    text = versions.clone(tmp_path / "clone", "--depth", "1").evalpin("log", "--suite").stdout
    assert "git fetch --unshallow" in text and "the first version" not in text


def test_another_threshold_is_no_drop_and_a_crash_is_one(project):
    def scored(threshold, crash=None):
        rows = [
            {"case": f"c{n}", "trial": t} | ({"error": "boom"} if n == crash else {"score": 0.5})
            for n in range(4)
            for t in range(5)
        ]
        file = project.rows("../results.jsonl", rows)
        return project.json("record", file, "--threshold", threshold, "--at", ".")["id"]

    _, whole, crashed = scored("0.9"), scored("0.2"), scored("0.2", crash=1)
    assert [run["delta"] for run in project.json("log")["runs"]] == [None, None, -0.25]
    assert "Another threshold, 4 cases: not comparable" in project.evalpin("log").stdout
    assert [run["changed"] for run in project.json("why", "c0")["runs"]] == [[], ["threshold"], []]
    assert not any("grader" in note for note in project.json("compare", whole, crashed)["notes"])


def test_an_older_run_never_stands_in_for_a_damaged_namesake(project):
    record(project, "Night run")
    project.write(record(project, "Night run", failing=[1])["path"], "{")
    assert "-night-run-" in project.json("show", "Night run", status=2)["error"]


def test_a_failing_row_says_what_the_case_is_about_and_what_failed_it(project):
    project.replace(CASES, '"id": "c1"', '"id": "c1", "description": "A late return"')
    record(project, "a", failing=[1])
    assert "c1  0/5  A late return — grader verdict" in project.evalpin("show").stdout
