import json
import os
import signal
import subprocess
import time

import pytest
from judged import FOLDER, LABELS, LOCK, PROMPT, SETTINGS, add_judge, calls, labels

from evalpin.calibration import standing
from evalpin.calibration.calibrate import calibrate
from evalpin.calibration.marks import adopt_judges
from evalpin.calibration.standing import calibration_problems, standings
from evalpin.errors import EvalpinError
from evalpin.git.project import Project
from evalpin.git.stored import Index
from evalpin.pins.suite import Suite


@pytest.fixture
def judged(project):
    return add_judge(project)


@pytest.fixture
def calibrated(judged):
    assert calibrate(judged.suite()).status == 0
    assert calls(judged) == 20
    return judged


def messages(repo):
    return [problem.message for problem in calibration_problems(repo.suite())]


def state(repo):
    return standings(repo.suite())["tone"]["state"]


def test_a_judge_needs_evidence_and_lock_does_not_supply_it(judged):
    judged.evalpin("lock")
    [problem] = judged.json("verify", status=1)["problems"]
    assert problem["message"] == "judge `tone` has never been calibrated"
    tone = judged.json("calibrate")["judges"]["tone"]
    assert [tone[key] for key in ("tp", "fn", "fp", "tn", "tpr", "tnr", "kappa", "ok")] == [
        10,
        0,
        0,
        10,
        1,
        1,
        1,
        True,
    ]
    judged.evalpin("verify")


@pytest.mark.parametrize(
    "path, old, new, named",
    [
        (PROMPT, "rude", "rude curt", "prompt.md"),
        (f"{FOLDER}/grade.py", "it says", "has", "code"),
        (SETTINGS, "rubrics", "temperature = 0\nrubrics", "settings"),
        (SETTINGS, 'call = "grade:grade"', 'model = "openai/m"', "model, settings"),
        ("evals/rubrics/reply.md", "polite", "brief", "rubric `reply`"),
    ],
)
def test_the_message_says_what_made_the_evidence_stale(calibrated, path, old, new, named):
    calibrated.replace(path, old, new)
    assert messages(calibrated) == [f"judge `tone` changed since it was calibrated ({named})"]
    assert standings(calibrated.suite()) == {"tone": {"state": "stale"}}


def test_the_index_is_judged_apart_from_the_work_tree(calibrated):
    calibrated.commit()
    calibrated.replace(PROMPT, "rude", "rude curt")
    assert calibration_problems(Suite(Index(Project(calibrated.root)))) == []
    calibrated.git("add", PROMPT)
    [problem] = calibration_problems(Suite(Index(Project(calibrated.root))))
    assert problem.hint == "run `evalpin calibrate tone && evalpin lock`, then `git add evals`"


def test_what_changes_no_verdict_keeps_the_evidence(calibrated):
    calibrated.write("evals/rubrics/other.md", "Unused.\n")
    calibrated.replace(SETTINGS, "rubrics", "# A note.\ntimeout = 9\nrubrics")
    rows = [row | {"trace_id": "t", "label": "PASS" if row["label"] else "no"} for row in reversed(labels())]
    calibrated.rows(LABELS, [*rows, {"id": "new", "input": "q", "output": "a", "label": None}])
    calibrated.write(LOCK, b"\xef\xbb\xbf" + calibrated.read(LOCK).replace("\n", "\r\n").encode())
    assert state(calibrated) == "calibrated"
    assert calibrate(calibrated.suite()).judges["tone"].unlabelled == ["new"]


def test_only_new_examples_cost_calls(calibrated):
    rows = labels(30)
    rows[0]["label"], rows[1]["id"] = False, "renamed"
    calibrated.rows(LABELS, rows)
    assert "removed `x01`; edited `x00`" in messages(calibrated)[0]
    result = calibrate(calibrated.suite()).judges["tone"]
    assert (calls(calibrated), result.confusion, result.disagreements) == (10, (14, 0, 1, 15), ["x00"])
    assert result.reasons["x00"] == "it says []"
    assert not calibrate(calibrated.suite()).judges["tone"].written
    assert calls(calibrated) == 0


def test_a_worse_prompt_shows_its_flips_and_fails(calibrated):
    calibrated.replace(PROMPT, "rude", "rude a0 a2 a4")
    shown = calibrated.evalpin("calibrate", "tone", status=1).stdout
    assert "TPR 70.0% (7/10) is below the bar of 80%" in shown
    assert "Flipped since the last calibration: 3" in shown
    assert "x02  pass   pass → fail  it says ['a2'] (output: kind a2)" in shown
    assert state(calibrated) == "failing"
    calibrated.write(SETTINGS, calibrated.read(SETTINGS) + "[calibration]\nmin_tpr = 0.7\n")
    assert state(calibrated) == "calibrated"


@pytest.mark.parametrize(
    "rows, cause",
    [
        ([], "no labels"),
        (labels(19), "too few labels (10 pass and 9 fail)"),
        (labels(40)[::2], "one class only"),
    ],
)
def test_thin_labels_are_named(judged, rows, cause):
    judged.rows(LABELS, rows)
    found = calibrate(judged.suite())
    assert found.status == 1
    assert cause in found.judges["tone"].shortfalls[0]


def test_an_example_in_the_prompt_is_named_and_does_not_count(judged):
    pasted = {"id": "p", "input": "Hi", "output": "Thank you, your refund is on its way!", "label": True}
    judged.rows(LABELS, [*labels(), pasted])
    judged.write(PROMPT, "rude\nGood: thank you,\n  your refund is on its way.\nAlso: kind a0\n{{output}}\n")
    tone = judged.json("calibrate")["judges"]["tone"]
    assert (tone["leaked"], tone["tp"], calls(judged)) == (["p"], 10, 20)


@pytest.mark.parametrize(
    "edits",
    [
        [("tpr = 0.7", "tpr = 0.9")],
        [("label:pass judge:fail", "label:pass judge:pass")],
        [
            ("label:pass judge:fail", "label:pass judge:pass"),
            ("tp = 7\nfn = 3", "tp = 10\nfn = 0"),
            ("= 0.7", "= 1.0"),
        ],
        [('source = "measured"', 'source = "adopted"')],
        [("[verdicts]", "[verdicts")],
    ],
)
def test_hand_edits_do_not_pass(judged, edits):
    judged.replace(PROMPT, "rude", "rude a0 a2 a4")
    calibrate(judged.suite())
    for edit in edits:
        judged.replace(LOCK, *edit)
    assert [problem.kind for problem in calibration_problems(judged.suite())] == ["calibration_damaged"]
    assert calibrate(judged.suite()).judges["tone"].confusion == (7, 3, 0, 10)


def test_a_newer_format_is_refused_and_left_alone(calibrated):
    calibrated.replace(LOCK, "format = 1", "format = 2")
    for action in (calibration_problems, calibrate):
        with pytest.raises(EvalpinError, match="format 2 is newer"):
            action(calibrated.suite())


@pytest.mark.parametrize("their_prompt, paid", [("rude", 0), ("rude a20", 4)])
def test_a_conflict_is_repaired_with_the_verdicts_that_still_apply(calibrated, their_prompt, paid):
    calibrated.commit()
    calibrated.git("switch", "-c", "theirs")
    calibrated.replace(PROMPT, "rude", their_prompt)
    calibrated.rows(LABELS, labels(2, 50) + labels())
    calibrate(calibrated.suite())
    calibrated.commit()
    calibrated.git("switch", "main")
    calibrated.rows(LABELS, labels(24))
    calibrate(calibrated.suite())
    calibrated.commit()
    calibrated.git("merge", "theirs", status=1)
    assert [problem.kind for problem in calibration_problems(calibrated.suite())] == ["calibration_conflict"]
    calls(calibrated)
    result = calibrate(calibrated.suite()).judges["tone"]
    assert (calls(calibrated), sum(result.confusion)) == (paid, 26)
    assert result.disagreements == ["x20"] * bool(paid)
    assert messages(calibrated) == []


def test_check_asks_again_and_writes_nothing(judged):
    judged.replace(f"{FOLDER}/grade.py", "not banned", 'not banned and not __import__("os").getenv("DRIFT")')
    calibrate(judged.suite())
    before = judged.read(LOCK)
    tone = judged.json("calibrate", "--check", env={"DRIFT": "1"}, status=1)["judges"]["tone"]
    assert (tone["calls"], len(tone["flipped"]), judged.read(LOCK)) == (20, 10, before)
    judged.evalpin("calibrate", "--fresh", env={"DRIFT": "1"}, status=1)
    assert state(judged) == "failing"


def test_a_crash_is_no_verdict(judged):
    crash = "assert item['output'] != 'rude a3' or not __import__('os').getenv('CRASH')\n    banned ="
    judged.replace(f"{FOLDER}/grade.py", "banned =", crash)
    tone = judged.json("calibrate", env={"CRASH": "1"}, status=3)["judges"]["tone"]
    assert (tone["ok"], tone["tn"], tone["no_verdict"][0]["id"], state(judged)) == (
        False,
        9,
        "x03",
        "missing",
    )
    assert judged.json("calibrate")["judges"]["tone"]["calls"] == 1


def test_caps_stop_it_and_nothing_is_paid_twice(judged):
    assert "--max-calls 7" in judged.evalpin("calibrate", "--max-calls", "7", status=3).stderr
    judged.evalpin("calibrate", "--max-cost", "0.05", "--jobs", "1", status=3)
    assert (calls(judged), state(judged)) == (12, "missing")
    judged.evalpin("calibrate")
    assert calls(judged) == 8


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
@pytest.mark.parametrize("stop", ["SIGTERM", "SIGKILL"])
def test_it_goes_on_after_an_interruption(judged, stop):
    hang = "if item['output'] == 'kind a6' and __import__('os').getenv('HANG'): __import__('time').sleep(60)"
    judged.replace(f"{FOLDER}/grade.py", "banned =", f"{hang}\n    banned =")
    log = judged.root / ".git/calls"
    command = ["evalpin", "calibrate", "--jobs", "1"]
    with subprocess.Popen(command, cwd=judged.root, env=os.environ | {"HANG": "1"}) as process:
        while process.poll() is None and not (log.exists() and "a6" in log.read_text()):
            time.sleep(0.02)
        process.send_signal(getattr(signal, stop))
    assert judged.json("calibrate")["judges"]["tone"]["calls"] == 14


def test_adoption_lasts_until_the_first_edit(judged):
    assert adopt_judges(judged.suite()) == ["tone"]
    judged.rows(LABELS, [])
    assert calibrate(judged.suite()).status == 1
    assert (state(judged), messages(judged)) == ("uncalibrated", [])
    judged.lock_and_commit()
    assert "UNCALIBRATED judge `tone`" in judged.evalpin("run").stdout
    judged.replace(PROMPT, "rude", "curt")
    assert adopt_judges(judged.suite()) == []
    assert messages(judged) == ["judge `tone` changed since it was adopted uncalibrated (prompt.md)"]
    (judged.root / LOCK).unlink()
    assert adopt_judges(judged.suite()) == []


def test_a_waiver_is_for_one_judge_shows_and_expires(calibrated, monkeypatch):
    calibrated.replace(PROMPT, "rude", "rude a0")
    until = calibrated.json("calibrate", "--waive", "provider down", "--days", "2")["waivers"]["tone"][
        "until"
    ]
    assert (messages(calibrated), calls(calibrated)) == ([], 0)
    assert (
        f"WAIVED calibration of judge `tone`, until {until}: `provider down`"
        in calibrated.evalpin("run").stdout
    )
    with monkeypatch.context() as later:
        later.setattr(standing, "day", lambda: until)
        assert state(calibrated) == "waived"
        later.setattr(standing, "day", lambda: "2999-01-01")
        assert messages(calibrated)[0].endswith(f"(prompt.md); its waiver expired after {until}")
    calibrated.replace(PROMPT, "a0", "a2")
    assert state(calibrated) == "stale"
    assert calibrate(calibrated.suite()).judges["tone"].flipped == ["x02"]
    assert "waiver" not in calibrated.read(LOCK)


@pytest.mark.parametrize(
    "words, cause",
    [
        (["--waive", " "], "needs a reason"),
        (["--waive", "x", "--days", "91"], "at most 90 days"),
        (["--waive", "x", "--check"], "do not go together"),
        (["--from", "latest"], "goes with --sample"),
        (["tonne"], "did you mean `tone`?"),
    ],
)
def test_bad_usage(judged, words, cause):
    assert cause in judged.evalpin("calibrate", *words, status=2).stderr
    assert not (judged.root / LOCK).exists()


def test_an_ignored_lock_is_named(judged):
    judged.write(".gitignore", "calibration.lock\n__pycache__/\n")
    with pytest.raises(EvalpinError, match="git ignores it"):
        calibrate(judged.suite())


def test_show_corrects_for_the_judges_errors(judged):
    judged.replace(PROMPT, "rude", "rude a0 a2 Q0 Q1")
    calibrate(judged.suite())
    tone = judged.json("run")["judges"]["tone"]
    assert (tone["rate"], tone["corrected"]["rate"]) == (0.5, 0.625)
    assert tone["corrected"]["low"] < 0.5 < 0.625 < tone["corrected"]["high"]
    assert "corrected for its errors  about 62.5%" in judged.evalpin("show").stdout
    judged.replace(PROMPT, " Q0 Q1", "")
    calibrate(judged.suite())
    assert "corrected for its errors  near 100%" in judged.evalpin("run").stdout
    judged.replace(PROMPT, "a2", "a4")
    stale = judged.json("run")
    assert stale["judges"]["tone"]["corrected"] is None
    assert any(text.startswith("STALE calibration of judge `tone`") for text in stale["warnings"])


def test_sample_adds_unlabelled_rows_once(calibrated):
    calibrated.agent("import os\ndef respond(text):\n    return f\"{text.upper()} {os.environ['MY_KEY']}\"\n")
    secret = {"MY_KEY": "sk-very-secret"}
    calibrated.evalpin("run", "--trials", "2", env=secret)
    before = calibrated.read(LABELS).rstrip()
    calibrated.write(LABELS, before)
    first = calibrated.json("calibrate", "--sample", "2", "--from", "latest", env=secret)["ids"]
    assert len(first) == 2
    assert len(calibrated.json("calibrate", "tone", "--sample", "9", env=secret)["ids"]) == 2
    added = [json.loads(line) for line in calibrated.read(LABELS).removeprefix(before + "\n").splitlines()]
    added.sort(key=lambda row: row.pop("id"))
    assert added == [{"label": None, "input": f"q{n}", "output": f"Q{n} $MY_KEY"} for n in range(4)]
    assert state(calibrated) == "calibrated"


def test_warm_verify_stays_light(calibrated):
    calibrated.evalpin("lock")
    calibrated.evalpin("verify")
    loaded = calibrated.evalpin("verify", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "calibration.standing" in loaded
    for heavy in ("calibration.evidence", "evalpin.runs", "evalpin.runner", "pydantic_core", "tomllib"):
        assert heavy not in loaded
