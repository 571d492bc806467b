"""The real Inspect AI and promptfoo, with local stand-ins for the models. Both must be on PATH.

promptfoo reports to its makers even when told not to, so run these without a network:
`unshare -rn sh -c 'ip link set lo up; pytest -m external tests/harness'`.
"""

import shutil

import pytest

from evalpin.adopt.recognise import recognise

pytestmark = pytest.mark.external


@pytest.mark.parametrize("tool", ["inspect", "promptfoo"])
def test_every_flip_lands_on_its_step(repo, real_data, tool, tmp_path, monkeypatch):
    if not shutil.which(tool):
        pytest.skip(f"{tool} is not on PATH")
    for name in ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION"):
        monkeypatch.setenv(f"PROMPTFOO_DISABLE_{name}", "1")
    monkeypatch.setenv("PROMPTFOO_CONFIG_DIR", str(tmp_path / "promptfoo"))
    monkeypatch.setenv("INSPECT_EVAL_MODEL", "mockllm/model")
    source = real_data / "harness" / tool
    shutil.copytree(source, repo.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("pr", "edge"))
    repo.write(
        "evals/evalpin.toml", recognise(repo.root).settings + "threshold = 0.7\n" * (tool == "inspect")
    )
    repo.lock_and_commit()
    assert repo.json("run", "--trials", "3")["score"] == pytest.approx(20 / 33)
    repo.git("apply", source / "pr/pr.diff")
    repo.lock_and_commit()
    repo.evalpin("run", "--trials", "3")
    result = repo.json("attribute")
    assert result["calls"]["harness"] == 2
    assert {step: (each["fixed"], each["broke"]) for step, each in result["effects"].items()} == {
        "agent": (["refund-003", "refund-004"], ["refund-005"]),
        "rubrics": ([], []),
        "judges": (["refund-006"], []),
        "cases": ([], ["refund-011"]),
        "rerun": ([], []),
    }
    assert [round(33 * result["effects"][step]["delta"]) for step in ("agent", "judges", "cases")] == [
        3,
        3,
        -3,
    ]
