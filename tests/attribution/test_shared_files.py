"""Attribution where pins alone would blame the wrong step."""

import pytest

DEFAULT_PATHS = '[agent]\ncall = "agent:respond"\n'
READS_POLICY = (
    'def respond(text):\n    return text.upper() if "shout" in open("policy.md").read() else text\n'
)
POLICY = '[rubrics]\npolicy = "policy.md"\n'


def moved(result):
    return {step: effect["delta"] for step, effect in result["effects"].items() if effect["delta"]}


def test_code_that_the_agent_imports_from_a_judges_paths(project):
    project.write("style.py", "apply = str.upper\n")
    project.write("agent.py", "from style import apply\ndef respond(text):\n    return apply(text)\n")
    project.write("evals/evalpin.toml", DEFAULT_PATHS)
    project.judge("j", "def grade(item):\n    return True\n", settings='paths = ["style.py"]\n')
    project.lock_and_commit()
    project.replace("style.py", "upper", "lower")
    project.lock_and_commit()
    result = project.json("attribute", "HEAD~1", "HEAD")
    assert moved(result) == {"agent": -1}
    assert result["changed"]["agent"]["edited"] == ["style.py"]


@pytest.mark.parametrize(("paths", "step"), [("", "combined"), ('paths = ["."]\n', "agent")])
def test_a_rubric_that_the_agent_reads(project, paths, step):
    project.write("policy.md", "shout\n")
    project.write("agent.py", READS_POLICY)
    project.write("evals/evalpin.toml", DEFAULT_PATHS + paths + POLICY)
    project.lock_and_commit()
    project.write("policy.md", "whisper\n")
    project.lock_and_commit()
    result = project.json("attribute", "HEAD~1", "HEAD", "--trials", "3")
    assert moved(result) == {step: -1}
    assert "did not change" not in result["summary"]
    assert ("`policy.md` changed" in "".join(result["notes"])) == (step == "combined")


@pytest.mark.parametrize("options", [(), ("--threshold", "0.5")])
def test_recorded_runs_of_one_agent_put_a_new_judge_in_its_own_step(project, tmp_path, options):
    for prompt, passing in (("mild", 4), ("harsh", 2)):
        project.write("evals/judges/j/prompt.md", prompt)
        project.lock_and_commit()
        rows = [{"case": f"c{n}", "score" if options else "passed": int(n < passing)} for n in range(4)]
        project.evalpin("record", project.rows(tmp_path / "rows.jsonl", rows), *options)
    assert moved(project.json("attribute")) == {"judges": -0.5}


@pytest.mark.parametrize(("broken", "explained"), [("text != 'q0'", True), ("False", False)])
def test_real_beside_an_interval_that_spans_zero_is_explained(project, broken, explained):
    project.agent(f"def respond(text):\n    return text.upper() if {broken} else text\n")
    shown = project.evalpin("attribute", "HEAD", "--trials", "5").stdout
    assert " real\n" in shown
    assert ("it can span 0" in shown) == explained


def test_a_huge_trial_number_is_refused(repo, tmp_path):
    repo.scaffold(30)
    rows = [{"case": f"c{n}", "trial": 99_999, "passed": True} for n in range(30)]
    assert "too many trials" in repo.evalpin("record", repo.rows(tmp_path / "r.jsonl", rows), status=2).stderr
