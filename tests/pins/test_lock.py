import json
import tomllib

import pytest
from support import CASES, Repo


def version(repo):
    return repo.json("lock")["version"]


def test_one_number_a_commit_and_undoing_gives_the_old_one_back(project):
    original = project.read("evals/pins.lock")
    project.replace(CASES, "q0", "a")
    assert version(project) == 2
    project.replace(CASES, "q1", "b")
    assert version(project) == 2
    project.git("checkout", "--", CASES)
    assert version(project) == 1
    assert project.read("evals/pins.lock") == original
    project.replace(CASES, "q0", "a")
    project.lock_and_commit()
    project.replace(CASES, "q1", "b")
    assert version(project) == 3


def test_an_unchanged_lock_is_not_rewritten(project):
    before = (project.root / "evals/pins.lock").stat().st_ino
    assert project.json("lock")["written"] is False
    assert (project.root / "evals/pins.lock").stat().st_ino == before


def test_a_judge_has_a_number_of_its_own(project):
    for name in ("a", "b"):
        project.judge(name, "def grade(item):\n    return True\n")
    project.lock_and_commit()
    project.replace("evals/judges/b/grade.py", "True", "False")
    assert {name: judge["version"] for name, judge in project.json("lock")["judges"].items()} == {
        "a": 1,
        "b": 2,
    }


@pytest.mark.parametrize("style", ["merge", "diff3"])
@pytest.mark.parametrize("operation", [["merge", "side"], ["rebase", "side"], ["merge", "--squash", "side"]])
def test_two_branches_conflict_and_lock_resolves_above_both(project, operation, style):
    project.git("config", "merge.conflictStyle", style)
    project.git("checkout", "-b", "side")
    for name in ("x", "y"):
        project.rows(f"evals/cases/core/{name}.jsonl", [{"id": name, "input": name}])
        project.lock_and_commit()
    project.git("checkout", "main")
    project.replace(CASES, "q0", "a")
    project.lock_and_commit()
    project.git(*operation, status=1)
    assert [problem["kind"] for problem in project.json("verify", status=1)["problems"]] == ["lock_conflict"]
    assert (version(project), version(project)) == (4, 4)
    assert tomllib.loads(project.read("evals/pins.lock"))["cases"] == 6
    project.evalpin("verify")


@pytest.mark.parametrize("committed", [True, False])
def test_status_names_what_changed(project, committed):
    project.judge("tone", "def grade(item):\n    return True\n")
    project.write("evals/rubrics/reply.md", "Be kind.\n")
    project.replace(CASES, "q3", "locked")
    project.lock_and_commit() if committed else project.evalpin("lock")
    project.replace(CASES, "q1", "edited")
    project.replace(CASES, '"c2"', '"c9"')
    project.replace("evals/judges/tone/grade.py", "True", "False")
    project.write("evals/rubrics/reply.md", "Be brief.\n")
    assert project.json("status")["changed"] == {
        "cases": {"added": ["c9"], "removed": ["c2"], "edited": ["c1"]},
        "judges": {"added": [], "removed": [], "edited": ["tone"]},
        "rubrics": {"added": [], "removed": [], "edited": ["reply"]},
    }
    lock = project.read("evals/pins.lock")
    assert "added `c9`; removed `c2`; edited `c1`" in project.evalpin("lock", "--check", status=1).stdout
    assert project.read("evals/pins.lock") == lock


def test_a_fresh_clone_names_the_case_from_history(project, tmp_path):
    project.replace(CASES, "q1", "edited")
    project.commit()
    assert project.clone(tmp_path / "clone").json("verify", status=1)["changed"]["cases"]["edited"] == ["c1"]


def test_staged_reads_the_index_alone(project):
    project.replace(CASES, "q1", "edited")
    project.evalpin("verify", "--staged")
    project.write("evals/cases/core/new.yaml", "- input: x\n")
    project.git("add", "-N", "evals/cases/core/new.yaml")
    project.evalpin("verify", "--staged")
    project.git("add", CASES)
    project.evalpin("lock")
    project.evalpin("verify")
    assert "git add evals" in project.evalpin("verify", "--staged", status=1).stdout


def test_a_project_in_a_subfolder_is_found_upward_or_with_c(repo):
    inner = Repo(repo.root / "services/a b").scaffold()
    assert Repo(inner.root / "evals/cases").json("lock")["cases"] == 4
    assert repo.json("-C", "services/a b", "verify", "--staged")["problems"] == []
    assert "evalpin init" in repo.evalpin("verify", status=2).stderr


def test_diff_names_fields_between_revisions_and_names(project):
    project.rows(
        CASES,
        [
            {"id": "c0", "input": "q0", "checks": [{"equals": "other"}], "tags": ["t"]},
            {"id": "renamed", "input": "q1", "checks": [{"equals": "Q1"}]},
            {"id": "c2", "input": "q2", "checks": [{"equals": "Q2"}]},
        ],
    )
    uncommitted = project.json("diff")["cases"]
    project.lock_and_commit()
    cases = project.json("diff", "v1", "v2")["cases"]
    assert cases == uncommitted == project.json("diff", "HEAD~1", "HEAD")["cases"]
    assert (cases["added"], cases["removed"], cases["edited"]) == (["renamed"], ["c1", "c3"], ["c0"])
    assert cases["renamed"] == {"c1": "renamed"}
    assert cases["fields"]["c0"] == [
        {"field": "checks[0].equals", "before": "Q0", "after": "other"},
        {"field": "tags", "after": ["t"]},
    ]


def test_one_name_for_two_suites_asks_for_the_hash(project):
    project.git("branch", "side")
    project.replace(CASES, "q0", "a")
    pin = project.json("lock")["pins"]["suite"]
    project.commit()
    project.git("checkout", "side")
    project.replace(CASES, "q1", "b")
    project.lock_and_commit()
    assert f"v2@{pin[:8]}" in project.evalpin("diff", "v1", "v2", status=2).stderr
    assert project.json("diff", "v1", f"v2@{pin[:8]}")["cases"]["edited"] == ["c0"]


def test_a_partial_clone_fetches_old_cases(project, tmp_path):
    project.replace(CASES, "q0", "a")
    project.lock_and_commit()
    project.git("config", "uploadpack.allowFilter", "true")
    assert project.clone(tmp_path / "clone", "--filter=blob:none").json("diff", "HEAD~1")["cases"][
        "edited"
    ] == ["c0"]


def test_an_ignored_lock_is_refused(repo):
    repo.write(".gitignore", "*.lock\n")
    repo.rows(CASES, [{"input": "q"}])
    assert ".gitignore:1: `*.lock`" in repo.evalpin("lock", status=2).stderr
    repo.write(".gitignore", "*.lock\n!**/evals/**/*.lock\n")
    repo.evalpin("lock")
    repo.evalpin("verify")


def test_a_suite_spread_over_processes_has_the_same_pin_and_first_fault(repo):
    def fill(files):
        for number in range(4):
            rows = [{"id": f"{number}-{n}", "input": "x" * 3000} for n in range(200)]
            path = repo.root / f"evals/cases/core/{number % files}.jsonl"
            repo.write(
                path,
                (path.read_text() if number >= files else "")
                + "".join(json.dumps(row) + "\n" for row in rows),
            )

    fill(1)
    pins = repo.json("lock")["pins"]
    fill(4)
    assert repo.json("lock")["pins"] == pins
    for number in range(4):
        repo.replace(f"evals/cases/core/{number}.jsonl", '"id"', '"name"' if number == 0 else '"input"')
    assert "core/1.jsonl:1: " in repo.evalpin("lock", status=2).stderr


def test_a_listing_keeps_neighbouring_names_apart(repo):
    for path in (
        "evals/a",
        "evals/a.b/x",
        "evals/a-b",
        "evals/ab/x",
        "evals/b/x",
        "evals/b/y/z",
        "evals/b0",
        "evals/b.txt",
    ):
        repo.write(path, "")
    snapshot = repo.suite().snapshot
    assert (snapshot.paths("evals/a"), snapshot.paths("evals/b")) == (
        ["evals/a"],
        ["evals/b/x", "evals/b/y/z"],
    )
