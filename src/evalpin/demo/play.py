"""The demo's story, played for real."""

from pathlib import Path
from typing import NamedTuple

from evalpin.analysis.attribution import Attribution, attribute
from evalpin.calibration.calibrate import calibrate
from evalpin.demo.example import Example
from evalpin.demo.stories import MIXED_CHANGE, PROMPT_EDIT
from evalpin.git.hooks import install_hooks
from evalpin.git.repository import run_git
from evalpin.runner.bench import Controls


class Played(NamedTuple):
    root: Path
    attribution: Attribution
    # What git printed for a commit of an edited prompt, and whether it refused.
    hook_said: str
    hook_stopped: bool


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
    return Played(project.root, attribution, attempt.stderr.decode(errors="replace"), attempt.returncode != 0)
