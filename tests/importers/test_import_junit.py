import subprocess
import sys

import pytest
from result_files import junit, outcomes, read, refusal

FAIL = '<failure message="assert 1 == 2"/>'
TESTS = """
import pytest

@pytest.fixture
def bad_setup(): raise RuntimeError
@pytest.fixture
def bad_teardown():
    yield
    raise RuntimeError
class Overloaded(Exception): pass

def test_setup(bad_setup): pass
def test_teardown(bad_teardown): assert 1 == 2
def test_explicit(): pytest.fail("no")
def test_message(): assert 0, "ValueError: in the reply"
def test_crash(): raise Overloaded
def test_skip(): pytest.skip()
@pytest.mark.xfail
def test_xfail(): assert 0
@pytest.mark.xfail
def test_xpass(): pass
@pytest.mark.xfail(run=False)
def test_notrun(): pass
@pytest.mark.parametrize("trial", [1, 2])
@pytest.mark.parametrize("case", ["th\\xe9-\\u65e5"])
def test_ids(case, trial): assert trial == 1
"""


@pytest.mark.parametrize("traceback", ["auto", "no"])
def test_what_pytest_really_writes(tmp_path, monkeypatch, traceback):
    (tmp_path / "test_it.py").write_text(TESTS)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    command = [sys.executable, "-m", "pytest", "--junitxml=out.xml", f"--tb={traceback}"]
    subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    assert outcomes(read(tmp_path, (tmp_path / "out.xml").read_bytes(), known_ids=["thé-日", "crash"])) == {
        "test_setup": ["error"],
        "test_teardown": ["fail"],
        "test_explicit": ["fail"],
        "test_message": ["fail"],
        "crash": ["error"],
        "test_skip": ["skip"],
        "test_xfail": ["fail"],
        "test_xpass": ["pass"],
        "test_notrun": ["skip"],
        "thé-日": ["pass", "fail"],
    }


@pytest.mark.parametrize(
    "names",
    [("r-001-1", "r-001-2"), ("r-001-0", "r-001-1"), ("r-001-1-2", "r-001-2-2"), ("1-r-001", "2-r-001")],
)
def test_known_ids_say_where_the_id_ends(tmp_path, names):
    report = junit((f"t[{names[1]}]", FAIL), f"t[{names[0]}]")
    found = read(tmp_path, report, known_ids=["r-001"])
    assert [(t.case, t.trial, t.outcome) for t in found.trials] == [
        ("r-001", 0, "pass"),
        ("r-001", 1, "fail"),
    ]
    assert found.created.tzinfo
    assert "--id-pattern" in refusal(tmp_path, report)


@pytest.mark.parametrize(
    ("names", "known", "cause"),
    [
        (["t[r-1-2]"], ["r", "r-1"], "case `r-1` trial 2"),
        (["t[1-2]"], ["1", "2"], "can be read as"),
        (["t[a-gpt-4]", "t[a-gpt-5]"], ["a"], "more than the case `a`"),
        (["t[case0]", "t[case1]"], ["a", "b"], "only a position"),
        (["t[dup0-1]", "t[dup1-1]"], ["dup"], "only a position"),
        (["t[a]", "t[a]"], ["a"], "listed twice"),
    ],
)
def test_doubtful_names_are_refused(tmp_path, names, known, cause):
    assert cause in refusal(tmp_path, junit(*names), known_ids=known)


def test_pattern(tmp_path):
    report = junit("t[big-a-1]", ("t[big-a-2]", FAIL), "t[small-a-1]", "test_unit")
    pattern = r"\[(?P<variant>\w+)-(?P<id>\w+)-(?P<trial>\d+)\]"
    assert "`big`, `small`" in refusal(tmp_path, report, id_pattern=pattern)
    found = read(tmp_path, report, id_pattern=pattern, variant="big")
    assert outcomes(found) == {"a": ["pass", "fail"]} and "test_unit" in found.left_out[0]
    for bad, cause in (("(", "not a regular"), ("a", "no group"), ("(zz)", "fits no test")):
        assert cause in refusal(tmp_path, report, id_pattern=bad)


def test_two_functions_on_one_case_are_graders(tmp_path):
    (trial,) = read(tmp_path, junit("action[a]", ("tone[a]", FAIL))).trials
    assert (trial.outcome, trial.latency) == ("fail", 1)
    assert {name: grade.outcome for name, grade in trial.graders.items()} == {
        "m.action": "pass",
        "m.tone": "fail",
    }


def test_other_runners(tmp_path):
    report = junit(
        "test 1: a",
        ("test 2: a", '<failure message="Expected: x"/>'),
        ("b", '<failure type="java.io.IOException"/>'),
        ("c", '<failure type="org.opentest4j.AssertionFailedError"/>'),
        suite="other",
    )
    assert outcomes(read(tmp_path, report)) == {"a": ["pass", "fail"], "b": ["error"], "c": ["fail"]}


def test_a_module_that_does_not_load_aborts_the_run(tmp_path):
    found = read(tmp_path, junit("t[a]", ("test_more", '<error message="collection failure"/>')))
    assert found.aborted and outcomes(found) == {"a": ["pass"]}
