"""Settings proposed for projects that already have an eval tool."""

import tomllib

import pytest

from evalpin.adopt.recognise import recognise
from evalpin.pins.agent import AgentCode


def adopt(repo):
    proposal = recognise(repo.root)
    repo.write("evals/evalpin.toml", proposal.settings)
    return proposal.tool, repo.suite()


def test_unit_tests_are_no_eval(repo):
    repo.write("test_x.py", '@pytest.mark.parametrize("a", [1])\ndef test_x(a):\n    open("package.json")\n')
    repo.write("package.json", '{"name": "x", "version": "1"}')
    assert recognise(repo.root) is None


def test_promptfoo_with_inline_tests_and_repeated_descriptions(repo):
    repo.write(
        "promptfooconfig.yaml",
        """
        prompts: [file://prompt.txt]
        providers: [echo]
        tests:
          - {description: same, vars: {q: a}, assert: [{type: python, value: "file://check.py:grade"}]}
          - {description: same, vars: {q: b}}
        """,
    )
    repo.write("prompt.txt", "{{q}}")
    repo.write("check.py", "")
    tool, suite = adopt(repo)
    assert (tool, len(suite.cases)) == ("promptfoo", 2)
    assert AgentCode(suite).paths == ["prompt.txt", "promptfooconfig.yaml"]
    assert "check.py" in suite.layout.judges["grading"].paths


def test_promptfoo_in_a_folder_with_a_table(repo):
    repo.write("evals/promptfooconfig.yaml", "prompts: [a]\nproviders: [echo, b]\ntests: data/*.csv\n")
    repo.write("evals/data/one.csv", "lang,sentence,__expected\nen,hi,x\nen,bye,y\n")
    _, suite = adopt(repo)
    assert [case.given for case in suite.cases.values()] == [{"input": "hi"}, {"input": "bye"}]
    assert any("variant" in note for note in recognise(repo.root).notes)


def test_inspect_with_its_own_field_names(repo):
    repo.write(
        "src/tasks.py",
        """
        from inspect_ai import task

        @task
        def first():
            return Task(dataset=csv_dataset(HERE / "qa.csv"), scorer=model_graded_qa())

        @task
        def second(): ...
        """,
    )
    repo.write("data/qa.csv", "question_id,question,answer\n7,Why?,So.\n")
    tool, suite = adopt(repo)
    assert (tool, list(suite.cases)) == ("inspect", ["7"])
    assert "src/tasks.py@first" in suite.config["harness"]["command"]
    assert "deterministic" not in suite.layout.judges["grading"].settings


@pytest.mark.parametrize(
    ("tool", "source"),
    [
        ("deepeval", "from deepeval import assert_test\nassert_test(case, [])\n"),
        ("pydantic-evals", "from pydantic_evals import Dataset\ndataset.evaluate_sync(agent)\n"),
    ],
)
def test_cases_written_in_code_are_asked_for(repo, tool, source):
    repo.write("run.py", source)
    proposal = recognise(repo.root)
    assert proposal.tool == tool
    assert "cases" not in tomllib.loads(proposal.settings)
    assert any("No file of cases" in note for note in proposal.notes)
