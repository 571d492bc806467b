import pytest
from result_files import lines, outcomes, read, refusal

from evalpin.errors import EvalpinError
from evalpin.runs.importers import read_results

ROWS = [{"case": "012", "trial": 0, "passed": True}, {"case": "012", "trial": 1, "passed": False}]


@pytest.mark.parametrize(
    "content",
    [
        ROWS,
        lines(*ROWS),
        "\ufeff\n" + lines(*ROWS).replace("\n", "\r\n"),
        lines(*ROWS).replace("\n", "\r"),
        "case,passed\n012,yes\n012,NO\n",
        "Nightly\n\nCase ID;Trial;Passed;Score\r\n012;2;fail;0,25\r\n;;;\r\n 012 ;1.0;PASS;90%\r\n",
    ],
)
def test_spellings(tmp_path, content):
    found = read(tmp_path, content)
    assert [(t.case, t.trial, t.outcome) for t in found.trials] == [("012", 0, "pass"), ("012", 1, "fail")]


def test_meanings(tmp_path):
    found = read(
        tmp_path, "case,passed,score,error\na,,0,\nb,false,,boom\nc,skip,,\nd,1,0.1,None\n", threshold=0.5
    )
    assert outcomes(found) == {"a": ["ungraded"], "b": ["error"], "c": ["skip"], "d": ["pass"]}
    for content in ("case,passed\na,\n", lines({"case": "a", "passed": None})):
        assert outcomes(read(tmp_path, content)) == {"a": ["ungraded"]}


def test_scores_alone(tmp_path):
    content = "case;score\na;0,7\nb;69%\nc;\n"
    assert "--threshold" in refusal(tmp_path, content)
    assert outcomes(read(tmp_path, content, threshold=0.7)) == {
        "a": ["pass"],
        "b": ["fail"],
        "c": ["ungraded"],
    }


def test_missing_trials_leave_gaps(tmp_path):
    assert [t.trial for t in read(tmp_path, "case,trial,passed\na,0,1\na,2,1\nb,1,1\n").trials] == [0, 2, 1]


def test_models_are_not_trials(tmp_path):
    content = "case,model,passed\na,big,1\na,small,0\n"
    assert "--variant" in refusal(tmp_path, content)
    found = read(tmp_path, content, variant="small")
    assert (outcomes(found), found.models) == ({"a": ["fail"]}, ["small"])


def test_rows_without_ids(tmp_path):
    assert outcomes(read(tmp_path, "input,passed\nhi,1\n", id_of_input={"hi": "a"}.get)) == {"a": ["pass"]}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lines(*ROWS, ROWS[0]), "results:3: this trial of case `012` is already at"),
        ("case,passed\na,maybe\n", "results:2: `passed` is `maybe`"),
        ("case,trial,passed\na,0,1\na,,1\n", "results:3: the row has no trial"),
        ("case,trial,passed\na,-1,1\n", "not a trial number"),
        ("case,trial,passed\na,999999,1\n", "not between"),
        ("case,passed\n,1\n", "names no case"),
        ("case,passed,error\na,1,boom\n", "passed, yet"),
        ("case;score\na;1,234\n", "not a plain number"),
        ('{"case": 1.10, "passed": true}', "quotes"),
        ("case,note\na,x\n", "no `passed`"),
        ({"some": "json"}, "no known tool"),
        ("case,trial,passed\na,1,1\nTotal,1,1\n", "results:3: `Total` is a summary"),
        ("# nightly\n" + lines(*ROWS), "results:1: not valid JSON"),
        ("<html/>", "no JUnit"),
        ("", "no results"),
        ("case,passed\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_refusals(tmp_path, content, cause):
    assert cause in refusal(tmp_path, content)


def test_paths_that_are_no_files(tmp_path):
    for path in (tmp_path, tmp_path / "absent"):
        with pytest.raises(EvalpinError, match=path.name):
            read_results(path)
