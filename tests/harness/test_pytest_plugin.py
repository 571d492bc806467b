"""`pytest --evalpin`, in a real pytest."""

import sys

import pytest
from support import CASES

TESTS = """
    import json, pytest

    CASES = [json.loads(line) for line in open("evals/cases/core/cases.jsonl")]

    @pytest.mark.parametrize("trial", [0, 1])
    @pytest.mark.parametrize("case", CASES[:4])
    def test_answers(case, trial, record_property):
        record_property("output", "private answer")
        if case["id"] == "crash":
            raise RuntimeError("down")
        if case["id"] == "later":
            pytest.skip()
        assert case["id"] != "flaky-1" or trial

    @pytest.mark.xfail
    @pytest.mark.evalpin("known")
    @pytest.mark.parametrize("repeat", [0, 1])
    def test_known(repeat):
        assert repeat

    @pytest.mark.parametrize("n", [0, 1])
    @pytest.mark.parametrize("text", ["x"], ids=["flaky"])
    def test_second_grader(text, n):
        assert not n

    @pytest.mark.parametrize("number", [1, 2])
    def test_unrelated(number):
        assert False
"""


@pytest.fixture
def team(repo):
    repo.write(".gitignore", "__pycache__/\n")
    repo.rows(
        CASES, [{"id": name, "input": name} for name in ("flaky", "flaky-1", "crash", "later", "known")]
    )
    repo.write("test_agent.py", TESTS)
    repo.lock_and_commit()
    return repo


def run_pytest(repo, *options, status=1):
    done = repo.call(sys.executable, "-m", "pytest", "-p", "no:hypothesispytest", *options, status=status)
    return done.stdout + done.stderr


@pytest.mark.parametrize("options", [(), ("-n", "2")])
def test_a_session_becomes_a_pinned_run(team, options):
    assert "evalpin: recorded evals/runs/" in run_pytest(
        team, "--evalpin", "--evalpin-name", "mine", *options
    )
    run = team.json("show", "mine")
    assert run["outcomes"] == {
        "flaky": ["pass", "fail"],
        "flaky-1": ["fail", "pass"],
        "crash": ["error", "error"],
        "later": ["skip", "skip"],
        "known": ["fail", "pass"],
    }
    assert "private answer" not in team.read(run["path"])


def test_deselected_cases_leave_the_run_incomplete(team):
    assert "(incomplete)" in run_pytest(team, "--evalpin", "-k", "test_known", status=0)
    assert team.json("show", status=3)["outcomes"]["crash"] == ["missing"] * 2


@pytest.mark.parametrize("options", [(), ("-n", "1")])
def test_models_are_not_trials(team, options):
    team.write("test_agent.py", TESTS.replace("trial", "model"))
    assert "`model` varies within case `flaky`" in run_pytest(team, "--evalpin", *options, status=4)
    assert not list(team.root.glob("evals/runs/*"))


def test_an_unused_plugin_imports_nothing(repo):
    repo.write(
        "test_light.py",
        """
        import sys, pytest

        @pytest.mark.evalpin("a")
        def test_light():
            assert {name for name in sys.modules if "evalpin" in name} == {"evalpin", "evalpin.pytest_plugin"}
        """,
    )
    assert "1 passed" in run_pytest(repo, "--strict-markers", status=0)


@pytest.mark.parametrize("options", [(), ("-n", "2")])
def test_a_failed_subtest_fails_its_case(project, options):
    project.write(
        "test_agent.py",
        """
        import pytest, unittest

        def test_c0(subtests):
            for n in (1, 0, 1):
                with subtests.test():
                    assert n

        class TestOld(unittest.TestCase):
            def test_c1(self):
                for n in (1, 0):
                    with self.subTest(n=n):
                        self.assertTrue(n)

        @pytest.mark.parametrize("case", ["c2", "c3"])
        def test_after(subtests, case):
            with subtests.test():
                pytest.skip()
            with subtests.test():
                pass
            assert case == "c3"
        """,
    )
    run_pytest(project, "--evalpin", *options)
    outcomes = project.json("show", "latest")["outcomes"]
    assert outcomes == {"c0": ["fail"], "c1": ["fail"], "c2": ["fail"], "c3": ["pass"]}
