import subprocess
import sys
from pathlib import Path

import pytest
from gate_support import GATES, Team, case, step

from evalpin.gates.noise import audit_gates
from evalpin.gates.odds import TOLERATED, odds_of
from evalpin.gates.rules import parse_rule
from evalpin.gates.verify import verify_suite


def odds(text, outcomes, trials, cases=None):
    return odds_of(parse_rule(text, "block", "", 1), outcomes, trials, cases or len(outcomes))


def test_the_simulation_meets_its_bars():
    script = Path(__file__).parents[2] / "benchmarks/gate_accuracy.py"
    done = subprocess.run([sys.executable, script, "200"], capture_output=True, text=True)
    assert (done.returncode, done.stdout.count("ok  ")) == (0, 21), done.stdout + done.stderr


def test_a_bar_of_80_on_50_cases_at_85_blocks_one_run_in_eight():
    found = odds("pass_rate < 80%", ["P" * 170 + "F" * 30] * 50, 1)
    # The binomial chance of 39 or fewer passes is 0.1199.
    assert found.chance == pytest.approx(0.1199, abs=0.01)
    assert found.low < 0.1199 < found.high
    assert found.supported_bar < 0.8 == found.higher_bar
    assert odds("pass_rate < 80%", ["P" * 170 + "F" * 30] * found.cases_needed, 1).high < TOLERATED + 0.005
    assert odds(f"pass_rate < {found.supported_bar}", ["P" * 170 + "F" * 30] * 50, 1).high <= TOLERATED


def test_ten_critical_cases_each_one_percent_flaky_veto_39_percent():
    outcomes = ["P" * at + "F" + "P" * (99 - at) for at in range(10)]
    assert odds("any_critical_case_fails", outcomes, 5).chance == pytest.approx(0.395, abs=0.001)


def test_a_clean_record_does_not_rule_out_rare_failures():
    found = odds("any_failure", ["PPPPP"] * 10, 5)
    assert found.chance == 0
    assert found.high > 0.395


def test_a_blocking_judged_rule_must_be_shown_to_be_quiet(repo):
    team = Team(repo).start("", [case(n) for n in range(40)])
    team.judge()
    repo.write(GATES, step("block_if: tone < 70%"))
    team.commit()

    def problems(**options):
        return [problem.message for problem in verify_suite(repo.suite(), **options).problems]

    [message] = problems()
    assert message.startswith("evals/gates.yml:3:")
    assert "no runs tell" in message
    assert problems(hook=True) == []
    repo.evalpin("noise", status=3)
    [row] = repo.json("noise", "--run")["rules"]
    assert (row["runs"], row["recorded_trials"], row["false_block"], problems()) == (2, 80, 0, [])
    assert team.gate()["verdict"] == "pass"

    team.agent(*(f"q{n}" for n in range(20)))
    for _ in range(2):
        assert team.gate()["steps"]["checks"]["verdict"] == "block"
    assert problems() == []

    repo.replace(GATES, "70%", "99%")
    [message] = problems()
    assert "over the limit of 2%" in message
    assert "support a bar of" in message

    team.judge(words="wrong rude")
    team.commit()
    assert "no runs tell" in problems()[0]


def test_a_regraded_run_is_no_second_sample(repo):
    team = Team(repo).start(step("block_if: pass_rate < 50%"))
    team.run()
    repo.evalpin("regrade", "latest")
    assert [row.odds for row in audit_gates(repo.suite())] == [None, None]
