import json
import shutil
import sys

import pytest
from support import CASES, Repo

COUNTING = """\
import os
def respond(text):
    with open(os.environ["CALLS"], "a") as log:
        log.write("agent\\n")
    return text.upper(){}
"""
JUDGE = """\
import os
def grade(item):
    with open(os.environ["CALLS"], "a") as log:
        log.write("judge\\n")
    return not item["output"].endswith(item["prompt"].split()[0]) and item["expectation"] != "fail"
"""
BREAKS_C1 = "def respond(text):\n    return 'wrong' if text == 'q1' else text.upper()\n"


@pytest.fixture
def calls(tmp_path, monkeypatch):
    """The calls that really were made since the last look."""
    log = tmp_path / "calls"
    monkeypatch.setenv("CALLS", str(log))

    def take():
        lines = log.read_text().split() if log.exists() else []
        log.unlink(missing_ok=True)
        return {kind: lines.count(kind) for kind in ("agent", "judge")}

    return take


def deltas(result):
    return {step: effect["delta"] for step, effect in result["effects"].items() if effect["delta"]}


@pytest.mark.parametrize("change", ["inputs", "graders", "expectations"])
def test_cost(repo, calls, change):
    repo.scaffold(120)
    repo.agent(COUNTING.format(""))
    for name in ("one", "two"):
        repo.judge(name, JUDGE, f"x {name} {{{{output}}}}")
    repo.lock_and_commit()
    repo.evalpin("run", "--trials", "5")
    assert calls() == {"agent": 600, "judge": 1200}
    if change == "inputs":
        repo.agent(COUNTING.format(" + ''"))
        for n in (1, 2, 3):
            repo.replace(CASES, f'"q{n}"', f'"Q{n}"')
    if change == "expectations":
        repo.replace(CASES, '"q7"', '"q7", "expectation": "fail"')
    else:
        repo.replace("evals/judges/one/prompt.md", "x", "9")
    repo.lock_and_commit()
    repo.evalpin("run", "--trials", "5")
    calls()
    estimate = repo.json("attribute", "--dry-run")["calls"]
    assert calls() == {"agent": 0, "judge": 0}
    result = repo.json("attribute")
    assert result["calls"] == calls()
    assert result["calls"]["agent"] == estimate["agent"] == (15 if change == "inputs" else 0)
    assert deltas(result) == ({"cases": -1 / 120} if change == "expectations" else {"judges": -0.1})
    assert repo.json("attribute")["effects"] == result["effects"]
    assert calls() == {"agent": 0, "judge": 0}


def test_revisions_run_from_copies_and_touch_nothing(project, calls):
    project.agent(COUNTING.format(".replace('1', '')"))
    project.replace(CASES, '"q2"', '"edited"')
    project.lock_and_commit()
    project.write("agent.py", "raise SystemExit('the work tree must not run')\n")
    project.write("staged.txt", "x")
    project.git("add", "staged.txt")

    def state():
        return (
            project.git("status", "--porcelain", "--ignored"),
            project.git("for-each-ref"),
            project.git("ls-files", "-s"),
        )

    before = state()
    assert project.json("attribute", "HEAD~1", "HEAD", "--dry-run")["calls"]["agent"] == 9
    result = project.json("attribute", "HEAD~1", "HEAD")
    assert result["calls"]["agent"] == 9
    assert (result["effects"]["agent"]["broke"], result["effects"]["cases"]["broke"]) == (["c1"], ["c2"])
    assert result["changed"]["agent"]["edited"] == ["agent.py"]
    assert state() == before


def test_one_revision_is_compared_with_the_dirty_work_tree(project):
    project.agent(BREAKS_C1)
    assert project.evalpin("attribute", "HEAD").stdout.startswith(
        "All 25.0 points lost came from the new agent (too few trials to tell from noise); "
        "1 case broke under the new agent.\n"
    )


def test_a_run_on_uncommitted_files_can_be_attributed_after_they_are_gone(project):
    project.evalpin("run", "--name", "a")
    project.write("helper.py", BREAKS_C1)
    project.write("agent.py", "from helper import respond\n")
    project.replace("evals/evalpin.toml", '["agent.py"]', '["*.py"]')
    project.replace(CASES, '"q1"', '"Q1"')
    project.evalpin("run", "--name", "b")
    project.git("checkout", ".")
    (project.root / "helper.py").unlink()
    project.git("gc", "--prune=now")
    result = project.json("attribute", "a", "b")
    assert deltas(result) == {"agent": -0.25, "cases": 0.25}
    assert any("UNLOCKED" in note for note in result["notes"])


def test_an_old_suite_survives_a_squash_merge_but_not_a_shallow_clone(project, tmp_path):
    project.git("checkout", "-b", "side")
    project.replace(CASES, '"q3"', '"Q3"')
    project.lock_and_commit()
    project.evalpin("run", "--name", "a")
    project.commit()
    project.git("checkout", "main")
    project.git("merge", "--squash", "side")
    project.commit()
    project.git("branch", "-D", "side")
    project.agent(BREAKS_C1)
    project.replace(CASES, '"q1"', '"Q1"')
    project.lock_and_commit()
    project.evalpin("run", "--name", "b")
    project.commit()
    assert deltas(project.clone(tmp_path / "full").json("attribute")) == {"agent": -0.25, "cases": 0.25}
    shallow = project.clone(tmp_path / "shallow", "--depth=1").json("attribute", status=3)
    assert "git fetch --unshallow" in shallow["notes"][0]
    assert "agent" not in shallow["effects"]


def test_an_old_suite_runs_with_its_old_fixtures(project):
    project.agent(
        "def respond(text, context):\n    return open(context['fixtures'] + '/f.txt').read() + text[1]\n"
    )
    project.write("evals/cases/core/fixtures/f.txt", "Q")
    project.lock_and_commit()
    project.write("evals/cases/core/fixtures/f.txt", "Z")
    project.write("agent.py", project.read("agent.py") + "# edited\n")
    project.lock_and_commit()
    assert deltas(project.json("attribute", "HEAD~1", "HEAD")) == {"cases": -1}


def test_other_env_values_are_refused_not_replayed(project):
    project.agent(
        "import os\ndef respond(text):\n    return os.environ['MODEL'] + text[1]\n", 'env = ["MODEL"]'
    )
    project.commit()
    project.evalpin("run", env={"MODEL": "Q"})
    project.replace(CASES, '"q1"', '"x1"')
    project.evalpin("run", env={"MODEL": "Z"})
    refused = project.json("attribute", status=3, env={"MODEL": "Q"})
    assert "other values of MODEL" in refused["notes"][0]
    assert refused["calls"]["agent"] == 0
    assert deltas(project.json("attribute", env={"MODEL": "Z"})) == {"agent": -1}


def test_an_editable_install_does_not_answer_for_an_old_revision(project, tmp_path):
    project.write("lib/logic.py", "def respond(text):\n    return text.upper()\n")
    project.write("agent.py", "from logic import respond\n")
    project.replace("evals/evalpin.toml", '["agent.py"]', '["agent.py", "lib"]')
    project.commit()
    project.write("lib/logic.py", BREAKS_C1)
    project.commit()
    site = Repo(tmp_path / "site")
    site.write("sitecustomize.py", f"import sys\nsys.path.append({str(project.root / 'lib')!r})\n")
    env = {"PYTHONPATH": str(site.root)}
    assert deltas(project.json("attribute", "HEAD~1", "HEAD", env=env)) == {"agent": -0.25}

    shutil.rmtree(project.root / ".git/evalpin")
    finder = f"""\
        import importlib.util, sys
        class Finder:
            def find_spec(name, *_):
                if name == "logic":
                    return importlib.util.spec_from_file_location(name, {str(project.root / "lib/logic.py")!r})
        sys.meta_path.append(Finder)
        """
    site.write("sitecustomize.py", finder)
    assert "today's code" in project.evalpin("attribute", "HEAD~1", "HEAD", env=env, status=3).stderr


@pytest.mark.parametrize("setting", ['link = [".env"]', "setup = {setup}"])
def test_a_copy_gets_ignored_files_by_a_setting_added_later(project, setting):
    project.write(".gitignore", ".env\n")
    project.write(".env", "Q")
    project.agent("KEY = open('.env').read()\ndef respond(text):\n    return KEY + text[1]\n")
    project.commit()
    assert "link or setup" in project.evalpin("attribute", "HEAD~1", "HEAD", status=2).stderr
    setup = json.dumps([sys.executable, "-c", "open('.env', 'w').write('Q')"])
    project.write("evals/evalpin.toml", project.read("evals/evalpin.toml") + setting.format(setup=setup))
    assert project.json("attribute", "HEAD~1", "HEAD")["after"] == 1


def test_a_retired_judge_gives_a_combined_step(project):
    project.judge("j", "import os\ndef grade(item):\n    return bool(os.environ['OLD_MODEL'])\n", "old")
    project.lock_and_commit()
    project.evalpin("run", env={"OLD_MODEL": "up"})
    project.judge("j", "def grade(item):\n    return item['input'] != 'q0'\n", "new")
    project.agent(BREAKS_C1)
    project.evalpin("run")
    result = project.json("attribute")
    assert deltas(result) == {"combined": -0.5}
    assert result["effects"]["combined"]["covers"] == ["agent", "judges"]
    assert "cannot be told apart" in result["summary"]


def test_a_renamed_judge_is_the_judges_step(project):
    for name, verdict in (("old", "True"), ("new", "item['input'] != 'q0'")):
        shutil.rmtree(project.root / "evals/judges", ignore_errors=True)
        project.judge(name, f"def grade(item):\n    return {verdict}\n")
        project.rows(CASES, [{"id": f"c{n}", "input": f"q{n}", "judges": [name]} for n in range(4)])
        project.lock_and_commit()
    assert deltas(project.json("attribute", "HEAD~1", "HEAD")) == {"judges": -0.25}


def test_a_case_with_no_grader_midway_keeps_its_outcome(project):
    project.judge("j", "def grade(item):\n    return False\n")
    project.rows(CASES, [{"id": "c", "input": "q"}])
    project.lock_and_commit()
    shutil.rmtree(project.root / "evals/judges")
    project.rows(CASES, [{"id": "c", "input": "q", "checks": [{"equals": "Q"}]}])
    assert deltas(project.json("attribute", "HEAD")) == {"cases": 1}


def test_a_tag_hides_no_break_and_a_partial_run_is_not_a_removal(project):
    project.evalpin("run", "--name", "full")
    project.agent(BREAKS_C1)
    project.replace(CASES, '"q1"', '"q1", "tags": ["t"]')
    project.evalpin("run", "--name", "part", "--cases", "t", "--cases", "c0")
    assert "no two complete runs" in project.evalpin("attribute", status=2).stderr
    result = project.json("attribute", "full", "part")
    assert deltas(result) == {"agent": -0.5}
    assert "the 2 cases that both runs measured" in result["notes"][0]


def test_an_outage_is_undecided_and_no_regression(project):
    project.evalpin("run", "--name", "a")
    down = "def respond(text):\n    if text == 'q1':\n        raise ConnectionError('down')\n    return text.upper()\n"
    project.agent(down, "[run]\nretries = 0")
    project.evalpin("run", "--name", "b", status=3)
    result = project.json("attribute", "a", "b", status=3)
    assert deltas(result) == {}
    assert result["summary"].startswith("Undecided")


SPLITS = [
    (
        ("fid", "exact-match"),
        ("text-davinci-003_zeroshot", "text-davinci-003"),
        (29.24, -35.22, 64.45, 15.61),
    ),
    (
        ("text-davinci-003_zeroshot", "text-davinci-003"),
        ("text-davinci-003_fewshot-n64", "gpt-4"),
        (-8.31, -9.30, 1.00, 0),
    ),
    (("fid", "text-davinci-003"), ("fid-kd", "gpt-4"), (7.97, 8.97, -1.00, 7.64)),
]


@pytest.mark.parametrize(("a", "b", "expected"), SPLITS)
def test_nq301(repo, real_data, a, b, expected):
    def rows(path):
        return [json.loads(line) for line in (real_data / "nq301" / path).read_text("utf-8").splitlines()]

    questions = {row["id"]: row["input"] for row in rows("cases.jsonl")}
    answers = {
        system: {row["case"]: row["output"] for row in rows(f"outputs/{system}.jsonl")}
        for system, _ in (a, b)
    }
    repo.rows("evals/cases/nq/cases.jsonl", rows("cases.jsonl"))
    for system, judge in (a, b):
        table = {questions[case]: output for case, output in answers[system].items()}
        repo.agent(f"ANSWERS = {table!r}\ndef respond(question):\n    return ANSWERS[question]\n")
        verdicts = {
            (questions[row["case"]], answers[each][row["case"]]): row["passed"]
            for each in answers
            for row in rows(f"results/{each}__{judge}.jsonl")
        }
        repo.judge(
            "correct",
            f"V = {verdicts!r}\ndef grade(item):\n    return V[item['input'], item['output']]\n",
            judge,
        )
        repo.lock_and_commit()
        repo.evalpin("run")
    result = repo.json("attribute")
    effects = result["effects"]
    found = (
        result["delta"],
        effects["agent"]["delta"],
        effects["judges"]["delta"],
        result["agent_under_new_graders"]["delta"],
    )
    assert [round(100 * delta, 2) for delta in found] == list(expected)
    assert ("changes sign" in result["summary"]) == (expected[1] * expected[3] < 0)


def test_the_first_sentence_names_steps_that_cancel(project):
    project.judge("j", "def grade(item):\n    return item['input'] != 'q0'\n")
    project.agent(BREAKS_C1)
    project.lock_and_commit()
    project.replace("evals/judges/j/grade.py", "q0", "none")
    project.agent("def respond(text):\n    return text.upper()\n")
    project.replace(CASES, '"Q2"', '"other"')
    assert project.json("attribute", "HEAD", "--trials", "5")["summary"] == (
        "The score gained 25.0 points: the new agent added 25.0, while judge `j` added 25.0 and "
        "changes to the cases cost 25.0; no case broke under the new agent."
    )
