from support import Repo

JUDGE = "def grade(item):\n    return True\n"


def test_an_empty_project_gets_a_suite_that_runs_once_the_agent_is_named(repo):
    assert "say how to call the agent" in repo.evalpin("init").stdout
    repo.evalpin("verify")
    assert "how to call the agent" in repo.evalpin("run", status=2).stderr
    repo.write("my_agent.py", "def respond(text):\n    return 'Hi'\n")
    repo.replace("evals/evalpin.toml", "# call =", "call =")
    assert repo.json("run")["outcomes"] == {"greeting": ["pass"] * 3}
    assert repo.json("init")["written"] == []


def test_day_one_excuses_what_is_there_and_nothing_later(repo):
    repo.write("evals/cases/golden/a.yaml", "- {id: old, input: x}\n")
    repo.judge("tone", JUDGE, "Is {{output}} polite?")
    adopted = repo.json("init")
    assert (adopted["cases"], adopted["uncalibrated"], adopted["untraced"]) == (1, ["tone"], 1)
    assert "UNCALIBRATED" in repo.evalpin("verify").stdout
    repo.commit()

    repo.replace("evals/judges/tone/prompt.md", "polite", "kind")
    repo.judge("new", JUDGE, "Is {{output}} true?")
    repo.evalpin("init")
    assert sorted(problem["kind"] for problem in repo.json("verify", status=1)["problems"]) == [
        "calibration_missing",
        "calibration_stale",
    ]
    repo.write("evals/cases/golden/b.yaml", "- {id: later, input: y}\n")
    assert "`later` has no trace_id" in repo.evalpin("init", status=2).stderr


def test_a_subfolder_becomes_a_project_of_its_own(project):
    inner = Repo(project.write("services/b/agent.py", "").parent)
    assert inner.json("init")["cases"] == 1
    assert Repo(project.root / "evals/cases").json("init")["cases"] == 4


def test_ci_adds_gates_and_workflows_and_overwrites_nothing(project):
    written = project.json("init", "--ci", "github")["written"]
    assert "evals/gates.yml" in written
    assert any(path.startswith(".github/workflows/") for path in written)
    project.evalpin("verify")
    project.write(written[-1], "mine")
    assert project.json("init", "--ci", "github")["written"] == []
    assert project.read(written[-1]) == "mine"


def test_the_first_gates_fit_a_suite_that_has_only_judges(repo):
    repo.write("evals/cases/golden/a.yaml", "- {id: old, input: x}\n")
    repo.judge("tone", JUDGE, "Is {{output}} polite?")
    repo.evalpin("init", "--ci", "github")
    repo.evalpin("verify")


def test_lock_says_when_calibration_is_next(repo):
    repo.judge("tone", JUDGE, "Is {{output}} polite?")
    repo.evalpin("init")
    repo.replace("evals/cases/golden/first.yaml", "Hello", "Hi")
    assert "calibrate" not in repo.evalpin("lock").stdout
    repo.replace("evals/judges/tone/prompt.md", "polite", "kind")
    assert "`evalpin calibrate tone`" in repo.evalpin("lock").stdout


def test_an_adoption_can_be_corrected_until_it_is_committed(repo):
    repo.judge("tone", JUDGE, "Is {{output}} polite?")
    repo.evalpin("init")
    repo.replace("evals/judges/tone/prompt.md", "polite", "kind")
    repo.evalpin("init")
    repo.evalpin("verify")
