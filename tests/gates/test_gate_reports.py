import json
import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from gate_support import GATES, Team, case, step

from evalpin.demo.example import Example
from evalpin.demo.stories import CRITICAL_CASE, MIXED_CHANGE, RISKY_CHANGE
from evalpin.errors import EvalpinError
from evalpin.gates.gate import run_stage
from evalpin.report.gate import headline
from evalpin.runner.bench import Controls
from evalpin.runs.scores import score

HOSTILE = "`<img src=x>` | [a](http://x.test) ]]> @all \x1b[31m %0A\n::set-output name=x::y ##[error]z"


def test_the_example_passes_until_a_rising_score_hides_a_critical_break(tmp_path):
    from evalpin.calibration.calibrate import calibrate

    example = Example(str(tmp_path / "demo"), Controls(jobs=1))
    scores = []
    for edits, verdict in (((), "pass"), (MIXED_CHANGE, "pass"), (RISKY_CHANGE, "block")):
        example.edit(edits)
        calibrate(example.suite())
        example.commit("Change")
        run = example.run("full")
        base = "HEAD~1" if edits else None
        result = run_stage(example.project, "on_pull_request", example.controls, base=base, run="full")
        assert result.verdict == verdict
        assert (result.attribution is not None) == (edits is MIXED_CHANGE)
        scores.append(score(run.record))
    assert scores[2] > scores[1]
    assert f"critical case `{CRITICAL_CASE}`" in headline(result)


def test_case_text_stays_text_in_markdown_xml_and_workflow_commands(repo, tmp_path):
    hostile = case(0, id=HOSTILE, description=HOSTILE, critical=True, checks=[{"equals": HOSTILE}])
    gates = step("block_if: pass_rate < 95%", "warn_if: score < 95%", "artifact: report.md")
    Team(repo).start(gates.replace("checks:", '"a,b::c <b>":'), [hostile, case(1)])
    summary = tmp_path / "summary.md"
    summary.write_text("Earlier")
    env = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary)}
    done = repo.evalpin("gate", "pr", "--junit", "evals/reports/junit.xml", status=1, env=env)

    commands = [line for line in done.stdout.splitlines() if line.lstrip().startswith("::")]
    assert [re.match(r"::(error|warning) [^:]*::", line)[1] for line in commands][:3] == [
        "error",
        "error",
        "warning",
    ]
    assert commands[0].startswith("::error file=evals/cases/golden/cases.jsonl,line=1,")
    assert commands[1].startswith("::error file=evals/gates.yml,line=3,")
    assert "%250A" in commands[0]
    assert "##[" not in done.stdout
    assert "\x1b" not in done.stdout

    root = ElementTree.parse(repo.root / "evals/reports/junit.xml").getroot()
    assert (root.get("failures"), root.get("errors")) == ("2", "0")
    assert "<img src=x>" in root.find(".//failure").text
    assert root.find(".//img") is None

    from markdown_it import MarkdownIt

    assert summary.read_text("utf-8").startswith("Earlier\n")
    for text in (summary.read_text("utf-8"), repo.read("evals/reports/report.md")):
        page = MarkdownIt("commonmark").enable("table").render(text)
        assert "&lt;img src=x&gt;" in page
        assert not re.search("<(img|a|b)[ >]", page)

    done = repo.evalpin("gate", "pr", "--run", "latest", "--json", status=1, env=env)
    assert json.loads(done.stdout)["vetoes"] == [HOSTILE]
    assert "::error " in done.stderr


def test_an_artifact_changes_no_pin_and_follows_no_link(repo, tmp_path):
    team = Team(repo).start(step("artifact: sub/report.md"))
    repo.replace("evals/evalpin.toml", 'paths = ["agent.py"]\n', "")
    assert team.gate()["run"]["pins"] == team.gate()["run"]["pins"]
    (repo.root / "prompts").mkdir()
    try:
        (repo.root / "evals/reports/link").symlink_to(repo.root / "prompts", target_is_directory=True)
    except OSError:
        pytest.skip("this system has no symbolic links")
    repo.replace(GATES, "sub/", "link/")
    with pytest.raises(EvalpinError, match="leads out of evals/reports/"):
        team.gate()


def test_a_warm_verify_with_gates_judges_and_an_owner_stays_light(repo):
    team = Team(repo).start(step("block_if: pass_rate < 95%"))
    team.judge(calibrated=False)
    repo.write("evals/rubrics/tone.md", "---\nowner: @policy\n---\nBe kind.\n")
    team.commit()
    script = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); from evalpin.cli.main import main; main()"
    for _ in range(2):
        done = subprocess.run(
            [sys.executable, "-c", script, "verify"], cwd=repo.root, capture_output=True, text=True
        )
    assert "UNCALIBRATED judge `tone`" in done.stdout
    heavy = {"yaml", "pydantic_core", "typer", "rich", "dataclasses", "evalpin.runner", "evalpin.analysis"}
    assert not heavy & set(done.stdout.split())
