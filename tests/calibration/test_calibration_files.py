import json
import os
import shutil
import time
from pathlib import Path

import pytest
from judged import FOLDER, LABELS, PROMPT, SETTINGS, labels

from evalpin.calibration.assessment import shortfalls
from evalpin.calibration.calibrate import Request, calibrate
from evalpin.calibration.evidence import Entry
from evalpin.calibration.labels import Bars, parse_labels, read_labels
from evalpin.calibration.standing import calibration_problems, standings
from evalpin.errors import EvalpinError


@pytest.fixture
def external(project):
    """A judge that another tool runs."""
    project.write(PROMPT, "Is {{their_field}} polite?\n")
    project.rows(LABELS, labels(30))
    return project


def verdicts(repo, rows=None, name="verdicts.jsonl"):
    return repo.rows(name, [{"id": row["id"], "verdict": row["label"]} for row in rows or labels(30)])


def imported(repo, file):
    return calibrate(repo.suite(), "tone", request=Request(file)).judges["tone"]


def age(file, seconds):
    os.utime(file, (time.time() - seconds,) * 2)


def test_a_spreadsheet_gives_the_same_labels_as_json():
    rows = '{"id":12,"input":"q","output":"","label":false,"expected":"e","messages":[{"role":"tool"}]}\n'
    sheet = 'Labels\n\nID;Input;Output;Label;Expectation;Messages\n12;q;;No;e;"[{""role"":""tool""}]"\n'
    [first], [second] = parse_labels(rows, "a"), parse_labels(sheet, "b")
    assert first[:-1] == second[:-1]
    assert (first.id, first.label, first.expectation) == ("12", False, "e")


@pytest.mark.parametrize(
    "row, cause",
    [
        ({"label": "maybe"}, "the label `maybe` is neither pass nor fail"),
        ({"label": 0.5}, "the label `0.5` is neither"),
        ({"id": "x00"}, "the id `x00` is already used"),
        ({"id": 1.5}, "an id is text"),
        ({"output": None}, "the row has no `output`"),
        ({"input": None}, "the row has no `input`"),
        ({"messages": ["hi"]}, "`messages` must be a list of objects"),
        ({"input": None, "turns": ["a", "b"]}, "`earlier` must hold"),
        ({"expected": "a", "expectation": "b"}, "`expectation` and `expected` differ"),
    ],
)
def test_a_bad_row_is_named_by_its_line(repo, row, cause):
    first, second = labels(2)
    repo.rows(LABELS, [first, second | row])
    repo.write(PROMPT, "Grade.\n")
    with pytest.raises(EvalpinError) as error:
        read_labels(repo.suite().snapshot, "tone")
    assert error.value.message.startswith(f"{LABELS}:2: {cause}")


def test_imported_verdicts_are_marked_and_the_rest_counted(external):
    assert "--verdicts FILE" in external.evalpin("calibrate", status=2).stderr
    verdicts(external, [*labels(24), {"id": "stray", "label": True}])
    shown = external.evalpin("calibrate", "--verdicts", "verdicts.jsonl").stdout
    assert "No verdict, and left out (6): x24" in shown
    assert "Verdicts for ids that no label has (1): stray" in shown
    counts = {"tp": 12, "fn": 0, "fp": 0, "tn": 12}
    assert standings(external.suite()) == {"tone": {"state": "calibrated", "imported": True, **counts}}
    rows = labels(30)
    rows[0]["label"] = False
    external.rows(LABELS, rows)
    assert calibrate(external.suite()).judges["tone"].confusion == (11, 0, 1, 12)


def test_a_judge_cannot_pass_by_skipping_labels(external):
    result = imported(external, verdicts(external, labels(22)))
    assert result.shortfalls[0] == "4 of its 15 pass labels have no verdict; at least 80% need one"
    assert calibration_problems(external.suite())[0].kind == "calibration_failing"


def test_a_judge_declared_in_the_config_keeps_its_evidence_in_its_folder(project):
    project.write(
        "evals/evalpin.toml", project.read("evals/evalpin.toml") + '[judges.tone]\nprompt = "t.txt"\n'
    )
    project.write("t.txt", "Polite?\n")
    project.rows(LABELS, labels(30))
    assert imported(project, verdicts(project)).ok
    project.write("t.txt", "Kind?\n")
    [problem] = calibration_problems(project.suite())
    assert problem.message.endswith("(t.txt)")
    assert "evalpin calibrate tone --verdicts FILE" in problem.hint


@pytest.mark.parametrize("committed", [False, True])
def test_verdicts_older_than_the_judge_are_refused(external, committed):
    file = verdicts(external)
    if committed:
        external.commit()
    age(file, 60)
    with pytest.raises(EvalpinError, match="is older than the last edit of judge `tone`"):
        imported(external, file)


def test_verdicts_older_than_an_edited_example_are_refused(external):
    age(external.root / PROMPT, 90)
    age(file := verdicts(external), 60)
    assert imported(external, file).ok
    external.replace(LABELS, "kind a0", "kinder a0")
    with pytest.raises(EvalpinError, match="last edit of the example `x00`"):
        imported(external, file)


def test_a_checkout_or_new_bars_are_no_edit_and_refresh_no_verdicts(external, tmp_path):
    def commit(day):
        external.git("add", "--all")
        external.git("commit", "-m", "Change", env={"GIT_COMMITTER_DATE": f"2020-01-0{day}T00:00:00Z"})

    verdicts(external, name="old.jsonl")
    commit(1)
    external.replace(PROMPT, "polite", "kind")
    commit(2)
    verdicts(external, name="new.jsonl")
    commit(3)
    clone = external.clone(tmp_path / "clone")
    clone.write(SETTINGS, "[calibration]\nmin_tpr = 0.9\n")
    with pytest.raises(EvalpinError, match="is older"):
        imported(clone, clone.root / "old.jsonl")
    assert imported(clone, clone.root / "new.jsonl").ok


@pytest.mark.parametrize(
    "text, cause",
    [
        ("", "holds no verdicts"),
        ("id,verdict\nx00,yes\nx00,no\n", "3: `x00` already has another verdict"),
        ("id,verdict\nx00,0.7\n", "2: the verdict `0.7` is neither"),
        ("id,verdict\n7,yes\n", "none of its ids"),
    ],
)
def test_bad_verdicts(external, text, cause):
    with pytest.raises(EvalpinError, match=cause):
        imported(external, external.write("v.csv", text))
    assert not (external.root / FOLDER / "calibration.lock").exists()


@pytest.mark.parametrize(
    "judge, missing, counts, rates, status",
    [
        ("bem", 2, [598, 217, 71, 601], [0.7337, 0.8943, 0.6163], 1),
        ("text-davinci-003", 0, [666, 149, 93, 581], [0.8172, 0.8620, 0.6743], 0),
        ("gpt-4", 3, [678, 137, 89, 582], [0.8319, 0.8674, 0.6949], 0),
    ],
)
def test_nq301_judges_against_their_human_labels(real_data, external, judge, missing, counts, rates, status):
    source = real_data / "nq301/calibration"
    shutil.copyfile(source / "labels.jsonl", external.root / LABELS)
    shutil.copyfile(source / f"verdicts_{judge}.jsonl", external.root / "v.jsonl")
    tone = external.json("calibrate", "--verdicts", "v.jsonl", status=status)["judges"]["tone"]
    assert [tone[cell] for cell in ("tp", "fn", "fp", "tn")] == counts
    assert [round(tone[rate], 4) for rate in ("tpr", "tnr", "kappa")] == rates
    assert len(tone["no_verdict"]) == missing
    external.evalpin("lock")
    external.evalpin("verify", status=status)


def test_a_recorded_judge_gets_its_corrected_rate(external):
    rows = labels(30)
    for row in rows[:6:2]:
        row["label"] = False
    assert imported(external, verdicts(external, rows)).confusion == (12, 3, 0, 15)
    external.lock_and_commit()
    cases = "".join(f"<testcase name='c{n}'/>" for n in range(4))
    external.write("results.xml", f"<testsuite>{cases}</testsuite>")
    path = Path(external.json("record", "results.xml")["path"])
    record = json.loads(path.read_text("utf-8"))
    for number, case in enumerate(record["cases"].values()):
        case["outcomes"] = letter = "PF"[number % 2]
        case["graders"] = {"imported:tone": letter}
    path.write_text(json.dumps(record), "utf-8")
    assert external.json("show")["judges"]["tone"]["corrected"]["rate"] == 0.625


def test_the_examples_evidence_is_what_its_judges_say(repo):
    shutil.copytree(Path(__file__).parents[2] / "evals", repo.root / "evals")
    found = calibrate(repo.suite(), request=Request(fresh=True)).judges
    assert [(result.ok, result.calls, result.written) for result in found.values()] == [(True, 60, False)] * 2


@pytest.mark.parametrize("right, total, shown", [(598, 815, "73.4%"), (7999, 10000, "79.99%")])
def test_a_rate_below_its_bar_never_prints_as_the_bar(right, total, shown):
    entries = {str(n): Entry("pass", "pass" if n < right else "fail", "") for n in range(total)}
    assert shortfalls(entries, Bars())[-1].startswith(f"TPR {shown} ")
