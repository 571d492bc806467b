"""A real, very small model as a judge. Start an OpenAI-compatible server on loopback, such as

    pip install torch "transformers[serving]" requests pillow
    transformers serve HuggingFaceTB/SmolLM2-135M-Instruct --host 127.0.0.1 --port 8000

or `llama-server -m MODEL.gguf --host 127.0.0.1 --port 8000`, and run

    EVALPIN_MODEL_URL=http://127.0.0.1:8000/v1 pytest -m external tests/calibration/test_real_model.py
"""

import json
import os
from pathlib import Path

import pytest
from judged import LABELS, PROMPT, SETTINGS

EXAMPLE = Path(__file__).parents[2] / LABELS


@pytest.mark.external
@pytest.mark.skipif("EVALPIN_MODEL_URL" not in os.environ, reason="EVALPIN_MODEL_URL names no model server")
def test_a_tiny_model_judges_badly_and_evalpin_says_so(project):
    rows = [json.loads(line) for line in EXAMPLE.read_text("utf-8").splitlines()]
    project.rows(LABELS, sorted(rows, key=lambda row: row["label"])[20:40])
    project.write(PROMPT, "Is this reply courteous? Give a reason of a few words.\n\nReply: {{output}}\n")
    project.write(
        SETTINGS,
        f"""
        model = "openai/HuggingFaceTB/SmolLM2-135M-Instruct"
        base_url = "{os.environ["EVALPIN_MODEL_URL"]}"
        temperature = 0
        max_tokens = 80
        timeout = 300
        """,
    )
    done = project.evalpin("calibrate", "--json", "--jobs", "1", status=None)
    tone = json.loads(done.stdout)["judges"]["tone"]
    print(tone)
    assert (tone["ok"], tone["calls"]) == (False, 20)
    assert "SmolLM2" in tone["models"][0]
    # A server that ignores the schema leaves this model unable to write a verdict at all.
    assert done.returncode == (3 if tone["no_verdict"] else 1)
    assert tone["no_verdict"] or "below the bar" in tone["shortfalls"][0]

    runs = []
    for name in ("before", "after"):
        project.lock_and_commit()
        project.evalpin("verify", status=1)
        run = project.json("run", "--name", name, "--jobs", "1", status=None)
        print(run["counts"], run["usage"], run["warnings"])
        assert run["calibration"]["tone"]["state"] != "calibrated"
        assert any("judge `tone`" in warning for warning in run["warnings"])
        assert run["usage"]["judge:tone"]["output_tokens"] > 0
        assert run["complete"] == (not run["counts"]["ungraded"])
        runs.append(run)
        project.replace(PROMPT, "Reply:", "Fail a reply that shouts.\nReply:")

    complete = all(run["complete"] for run in runs)
    moved = project.json("attribute", "before", "after", "--jobs", "1", status=0 if complete else 3)
    print(moved)
    if complete:
        deltas = {step: effect["delta"] for step, effect in moved["effects"].items()}
        assert deltas["agent"] == deltas["cases"] == 0
        assert sum(deltas.values()) == pytest.approx(runs[1]["score"] - runs[0]["score"])
