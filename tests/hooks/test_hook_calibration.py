import re
import shutil

import pytest
from hook_stories import (
    PROMPT,
    add_remote,
    calibrated_judge,
    force_commit,
    stopped,
    template,
    unrelated_commit,
)
from support import Repo

__all__ = ["template"]
UNCALIBRATED = "judge `tone` changed since it was calibrated"


@pytest.fixture(scope="module")
def calibrated(template, tmp_path_factory):
    repo = Repo(shutil.copytree(template.root, tmp_path_factory.mktemp("judge") / "repo"))
    calibrated_judge(repo)
    return repo


@pytest.fixture
def judged(calibrated, tmp_path):
    repo = Repo(shutil.copytree(calibrated.root, tmp_path / "repo"))
    repo.git("update-index", "--refresh")
    return repo


def sharpen(repo):
    """A fresh lock does not stand in for a calibration."""
    repo.write(PROMPT, "Penalise sarcasm.\n")
    repo.evalpin("lock")


@pytest.mark.parametrize("folder", ["", "services/support bot"])
def test_edited_prompt_is_stopped_until_the_hints_are_followed(judged, tmp_path, folder):
    if folder:
        (judged.root / folder).mkdir(parents=True)
        judged.git("mv", "evals", folder)
        judged.commit()
    Repo(judged.root / folder).write(PROMPT, "Penalise sarcasm.\n")
    trace = {"TRACE": str(tmp_path / "judge ran")}
    said = stopped(judged, "commit", "-am", "Sharpen", env=trace)
    assert UNCALIBRATED in said
    assert not (tmp_path / "judge ran").exists()
    for command in re.findall("`(.*?)`", "".join(re.findall("hint: .*", said))):
        judged.call("sh", "-c", command, env=trace)
    assert (tmp_path / "judge ran").exists()
    judged.git("commit", "-m", "Sharpen")


def test_every_way_to_commit(judged):
    sharpen(judged)
    unrelated_commit(judged)
    for words in (["-a"], ["evals"], ["-a", "--amend"]):
        assert UNCALIBRATED in stopped(judged, "commit", "-m", "Sharpen", *words)
    judged.git("add", "evals")
    judged.git("update-index", "--split-index")
    assert UNCALIBRATED in stopped(judged, "commit", "-m", "Sharpen")
    judged.evalpin("calibrate", "tone")
    assert UNCALIBRATED in stopped(judged, "commit", "-m", "Sharpen")


def test_linked_worktree_with_autocrlf_then_merge_and_push(judged, tmp_path):
    add_remote(judged)
    judged.git("config", "core.autocrlf", "true")
    judged.git("worktree", "add", "../side")
    side = Repo(tmp_path / "side")
    assert b"\r\n" in (side.root / PROMPT).read_bytes()
    sharpen(side)
    assert UNCALIBRATED in stopped(side, "commit", "-am", "Sharpen")
    force_commit(side)
    assert UNCALIBRATED in stopped(judged, "push", "origin", "side")
    assert UNCALIBRATED in stopped(judged, "merge", "--no-ff", "side")
    side.evalpin("calibrate", "tone")
    side.lock_and_commit()
    side.git("push", "origin", "side")


def test_deleted_evidence_and_changed_labels(judged):
    judged.git("rm", "evals/judges/tone/calibration.lock")
    assert "evalpin calibrate tone" in stopped(judged, "commit", "-m", "Delete")
    judged.git("reset", "--hard")
    judged.replace(
        "evals/judges/tone/calibration.jsonl", '"rude 0", "label": false', '"rude 0", "label": true'
    )
    assert "evalpin calibrate tone" in stopped(judged, "commit", "-am", "Relabel")
