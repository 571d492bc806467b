"""The demo's story, played for real."""

from typing import NamedTuple

from evalpin.analysis.attribution import Attribution, attribute
from evalpin.analysis.compare import Comparison, compare
from evalpin.calibration.calibrate import calibrate
from evalpin.demo.example import Example
from evalpin.demo.stories import MIXED_CHANGE, PROMPT_EDIT, RISKY_CHANGE, TARGETED_TAG
from evalpin.gates.gate import run_stage
from evalpin.gates.results import GateResult
from evalpin.git.hooks import install_hooks
from evalpin.git.project import Project
from evalpin.git.repository import run_git
from evalpin.runner.bench import Controls

BRANCH = "gift-cards"


class Played(NamedTuple):
    project: Project
    attribution: Attribution
    # What git printed for a commit of an edited prompt, and whether it refused.
    hook_said: str
    hook_stopped: bool
    comparison: Comparison
    gate: GateResult


def play(folder: str | None, controls: Controls) -> Played:
    example = Example(folder, controls)
    project = example.project
    example.commit("Add the refund agent and its suite")
    install_hooks(project.repository)
    before = example.run("before")
    example.edit(MIXED_CHANGE)
    calibrate(example.suite(), "faithfulness", controls)
    example.commit("Read more order numbers, add cases and sharpen the faithfulness judge")
    after = example.run("after")
    attribution = attribute(project, (before, after), controls)
    example.commit("Record both runs")

    example.edit(PROMPT_EDIT)
    attempt = run_git(project.root, "commit", "--all", "-m", "Sharpen the tone judge")
    example.git("checkout", "--", ".")

    example.git("checkout", "-b", BRANCH)
    example.edit(RISKY_CHANGE)
    example.commit("Answer questions about gift card balances")
    risky = example.run(BRANCH)
    comparison = compare(project, after, risky, targeted=[TARGETED_TAG])
    gate = run_stage(project, "on_pull_request", controls, base="main", run=BRANCH)
    example.commit("Record the run")
    example.git("checkout", "main")
    said = attempt.stderr.decode(errors="replace")
    return Played(project, attribution, said, attempt.returncode != 0, comparison, gate)
