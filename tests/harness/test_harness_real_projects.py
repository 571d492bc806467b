"""One suite, as five tools wrote it and its results."""

import json
import shutil

import pytest

from evalpin.adopt.recognise import recognise

FILES = [
    ("inspect", "eval"),
    ("inspect", "json"),
    ("promptfoo", "json"),
    ("promptfoo", "jsonl"),
    ("pydantic-evals", "json"),
    ("deepeval", "json"),
    ("pytest", "xml"),
]


@pytest.mark.parametrize(("tool", "suffix"), FILES)
def test_proposed_settings_lock_record_and_compare(repo, real_data, tool, suffix):
    shutil.copytree(real_data / "harness" / tool, repo.root, dirs_exist_ok=True)
    shutil.rmtree(repo.root / "pr", ignore_errors=True)
    proposal = recognise(repo.root)
    assert proposal.tool == tool
    repo.write("evals/evalpin.toml", proposal.settings + "threshold = 0.7\n" * (tool == "inspect"))
    assert repo.json("lock")["cases"] == 12
    repo.commit()
    repo.replace("refund.py", 'VERSION = "before"', 'VERSION = "after"')
    repo.commit()
    expected = json.loads(repo.read("expected.json"))
    # DeepEval writes no row for a crash, and pytest's own word for one is `failed`.
    crashed = ["missing" if tool == "deepeval" else "error"] * 3
    for name, revision in (("before", "HEAD~1"), ("after", "HEAD")):
        run = repo.json(
            "record", f"{name}.{suffix}", "--name", name, "--at", revision, status=3 * (tool == "deepeval")
        )
        assert run["outcomes"] == expected[name] | {"refund-008": crashed, "refund-009": ["skip"] * 3}
    result = repo.json("compare", "before", "after", status=1)
    assert [case["id"] for case in result["fixed"]] == ["refund-003", "refund-004"]
    assert [case["id"] for case in result["broke"]] == ["refund-005"]
