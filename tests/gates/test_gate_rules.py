import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from gate_support import GATES, Team, case, rule, step

from evalpin.gates.applying import judge_record
from evalpin.gates.breaks import confirm_breaks
from evalpin.runner.bench import Controls


@pytest.fixture
def team(repo):
    return Team(repo)


def test_a_rate_blocks_below_its_bar_and_not_at_it(team):
    team.start(step("block_if: pass_rate < 90%"))
    team.agent("q1")
    assert team.gate()["verdict"] == "pass"
    team.agent("q1", "q2")
    found = team.gate()
    assert (found["verdict"], rule(found)["value"], rule(found)["cases"]) == ("block", 0.8, ["c1", "c2"])


def test_a_critical_case_vetoes_with_no_rule_and_outside_the_sample(team):
    team.start(step("sample: 1", "warn_if: pass_rate < 1%"), [case(n, critical=n == 5) for n in range(30)])
    assert team.gate()["verdict"] == "pass"
    sampled = set(team.calls())
    assert len(sampled) == 2
    team.world(crash=["q5"])
    assert team.gate()["vetoes"] == ["c5"]
    assert set(team.calls()) == sampled


def test_any_failure_counts_structure_checks_and_crashes(team):
    shaped = case(1, input="1", checks=[{"json_schema": {"type": "integer"}}])
    team.start(step("block_if: any_failure"), [case(0), shaped])
    for world, verdict in (
        ({"wrong": ["q0"]}, "pass"),
        ({"wrong": ["1"]}, "block"),
        ({"crash": ["q0"]}, "block"),
    ):
        team.world(**world)
        assert team.gate()["verdict"] == verdict


def test_steps_share_calls_and_a_whole_step_gives_a_whole_record(team):
    team.start("nightly:\n  a: {trials: 3, metric: pass^2}\n  b: {block_if: pass_rate < 50%}\n")
    found = team.gate("nightly")
    assert len(team.calls()) == 30
    assert rule(found, name="a")["value"] == 1
    assert json.loads(team.repo.read(found["run"]["path"]))["selection"]["partial"] is False


def test_a_known_failure_blocks_nothing_until_its_date(team):
    known = {"reason": "ticket", "until": "2999-01-01"}
    team.start(step("block_if: pass_rate < 95%"), [case(0, critical=True, known_failure=known), case(1)])
    team.agent("q0")
    found = team.gate()
    assert (found["verdict"], found["run"]["score"]) == ("warn", 0.5)
    team.edit_case("c0", known_failure=known | {"until": "2001-01-01"})
    team.commit()
    assert team.gate()["vetoes"] == ["c0"]


def test_an_unlocked_suite_or_run_never_passes(team):
    team.start(step("block_if: pass_rate < 95%"))
    team.edit_case("c1", tags=["new"])
    assert team.gate()["verdict"] == "block"
    assert team.calls() == []
    team.run("unlocked")
    team.commit()
    assert "unlocked" in team.gate(run="unlocked")["summary"]


def test_a_narrower_run_is_undecided_where_it_could_block(team):
    team.start(
        step("trials: 2", "block_if: pass_rate < 50%") + step("warn_if: pass_rate < 50%", stage="soft")
    )
    team.run("some", 2, ["c0", "c1"])
    team.run("once", 1)
    assert [team.gate(run=name)["verdict"] for name in ("some", "once")] == ["undecided"] * 2
    assert team.gate("soft", run="some")["verdict"] == "warn"
    team.run("rest", 2, ["c1"])
    assert "veto cannot be ruled out" in team.gate("soft", run="rest")["summary"]


def test_a_judge_outage_touches_only_the_steps_that_count_the_judge(team):
    team.start(step("block_if: pass_rate < 95%"), [case(0, input="outage", checks=[{"equals": "OUTAGE"}])])
    team.judge()
    team.repo.write(GATES, step("block_if: pass_rate < 95%", "warn_if: tone < 90%"))
    team.commit()
    found = team.gate()
    assert [each["verdict"] for each in found["steps"]["checks"]["rules"]] == ["pass", "warn"]


def test_an_uncalibrated_judge_cannot_block_and_checks_beside_it_can(team):
    team.start(step("block_if: pass_rate < 95%"))
    team.judge(words="Q1 Q2", calibrated=False)
    team.repo.write(GATES, step("judges: all", "block_if: [tone < 90%, pass_rate < 95%]"))
    team.commit()
    found = team.gate()
    assert found["verdict"] == "warn"
    assert "not being calibrated" in rule(found)["message"]
    team.agent("q5")
    assert [each["verdict"] for each in team.gate()["steps"]["checks"]["rules"]] == ["warn", "block"]
    assert "UNCALIBRATED judge `tone`" in team.repo.evalpin("status").stdout


@pytest.mark.parametrize(("settings", "verdict"), [("", "warn"), ("critical = true\n", "block")])
def test_a_model_judge_vetoes_only_if_it_says_critical(team, settings, verdict):
    team.start(step("warn_if: score < 1%"))
    team.judge(words="wrong Q0", settings=settings)
    team.commit()
    assert team.gate()["verdict"] == verdict


def test_a_spent_budget_or_cap_is_undecided_even_where_rules_only_warn(team):
    team.start("on_pull_request:\n  budget: 0.5s\n  checks: {warn_if: pass_rate < 95%}\n", [case(1), case(2)])
    team.world(sleep=30)
    found = team.gate()
    assert (found["verdict"], found["findings"][0]["kind"]) == ("undecided", "budget")
    team.world()
    team.repo.replace(GATES, "0.5s", "none")
    assert team.gate(controls=Controls(jobs=1, max_calls=1))["verdict"] == "undecided"


def test_a_confirmed_break_needs_a_steady_base_and_eight_fresh_failures(team):
    team.start(step("block_if: any_confirmed_break"))
    team.agent("q1")
    base = team.commit()
    assert team.gate()["verdict"] == "undecided"
    team.calls()
    assert team.gate(base=base)["verdict"] == "pass"
    assert team.calls().count("q1") == 1
    team.agent("q1", "q2")
    found = team.gate(base=base)
    assert (found["verdict"], rule(found)["cases"]) == ("block", ["c2"])
    # The run's one, four to bring the base's recorded one to five, and eight fresh ones.
    assert team.calls().count("q2") == 1 + 4 + 8
    assert json.loads(team.repo.read(found["run"]["path"]))["cases"]["c2"]["outcomes"] == "F"


def test_a_break_is_neither_confirmed_nor_cleared_by_an_outage():
    def giving(letter):
        return lambda wanted: {name: letter * count for name, count in wanted.items()}

    assert confirm_breaks({"a": "F"}, {"a": "PPPPP"}, giving("F"), giving("-"))[:2] == ([], ["a"])
    assert confirm_breaks({"a": "F"}, {"a": "PPPPP"}, giving("F"), giving("P"))[:2] == ([], [])
    assert confirm_breaks({"a": "F"}, {"a": "PP"}, giving("F"), giving("F"))[:2] == ([], [])
    assert confirm_breaks({"a": "E"}, {"a": "PP"}, giving("P"), giving("E"))[:2] == (["a"], [])


def test_another_tools_verdicts_are_checks(repo):
    repo.rows(
        "evals/cases/core/cases.jsonl",
        [{"id": f"c{n}", "input": f"q{n}", "critical": n == 0} for n in range(4)],
    )
    repo.write(GATES, step("block_if: [pass_rate < 70%, any_critical_case_fails]"))
    team = Team(repo)
    team.commit()
    for failing, absent, verdict in (
        ([1], [], "pass"),
        ([1, 2], [], "block"),
        ([0], [], "block"),
        ([], [3], "undecided"),
    ):
        rows = [
            {"case": f"c{n}", "trial": 0, "passed": n not in failing} for n in range(4) if n not in absent
        ]
        repo.evalpin("record", repo.rows("../results.jsonl", rows), status=None)
        assert team.gate(run="latest")["verdict"] == verdict


def test_a_record_alone_is_judged_without_a_call(team):
    team.start(step("block_if: [pass_rate < 95%, any_confirmed_break]"))
    team.agent("q1")
    run = team.run()
    team.calls()
    [result] = judge_record(team.repo.suite(), run)
    assert ([finding.verdict for _, finding in result.every_finding()], team.calls()) == (
        ["block", "undecided"],
        [],
    )


def test_an_alert_names_the_owner_on_a_real_drop_and_is_silent_otherwise(team, monkeypatch):
    posts = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204 if len(posts) == 1 else 500)
            self.end_headers()

        def log_message(self, *_):
            pass

    told = team.repo.root.parent / "told.json"
    command = [sys.executable, "-c", f"import sys; open({str(told)!r}, 'w').write(sys.stdin.read())"]
    settings = f'[alert]\nowner = "@evals"\nwebhook_env = "HOOK"\ncommand = {json.dumps(command)}\n'
    team.start("nightly:\n  all: {trials: 5, alert: owner}\n", settings=settings)
    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("HOOK", f"http://127.0.0.1:{server.server_port}/secret-token")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        assert team.gate("nightly")["alerts"] == []
        team.world(wrong=["q1", "q2"])
        found = team.gate("nightly")
        assert (found["verdict"], [alert["failure"] for alert in found["alerts"]]) == ("warn", [None, None])
        assert posts == [json.loads(told.read_text())]
        assert posts[0]["owner"] == "@evals"
        assert "100.0% → 80.0%" in posts[0]["text"]
        team.world(wrong=["q0"])
        found = team.gate("nightly")
        server.shutdown()
    assert found["alerts"][1]["failure"] == "the webhook answered 500"
    assert "secret-token" not in json.dumps(found)


TOOL = """\
import json, agent
with open("results.jsonl", "w") as out:
    for line in open("evals/cases/golden/cases.jsonl"):
        case = json.loads(line)
        passed = agent.respond(case["input"]) == case["input"].upper()
        print(json.dumps({"case": case["id"], "trial": 0, "passed": passed}), file=out)
"""


def test_a_teams_own_tool_goes_through_breaks_reports_and_the_bases_bar(team):
    repo = team.repo
    team.start(
        step("block_if: [any_confirmed_break, pass_rate < 50%]", "artifact: report.md"),
        [case(0), case(1), case(2)],
    )
    repo.write("tool.py", TOOL)
    settings = f'[harness]\ncommand = {json.dumps([sys.executable, "tool.py"])}\nresults = "results.jsonl"\n'
    repo.write("evals/evalpin.toml", settings)
    base = team.commit()
    repo.replace("agent.py", "BROKEN = []", "BROKEN = ['q1']")
    found = team.gate(base=base)
    assert (found["verdict"], rule(found, 2)["cases"], found["reports"][0]["broke"]) == (
        "block",
        ["c1"],
        ["c1"],
    )
    team.edit_case("c1")
    team.commit()
    found = team.gate(base=base)
    assert found["verdict"] == "undecided"
    assert "evalpin approve changes" in rule(found)["hint"]


def test_a_critical_case_that_another_tool_skipped_is_no_pass(repo):
    repo.rows(
        "evals/cases/core/cases.jsonl",
        [{"id": f"c{n}", "input": f"q{n}", "critical": n == 0} for n in range(2)],
    )
    repo.write(GATES, step("block_if: pass_rate < 70%"))
    team = Team(repo)
    team.commit()
    tests = '<testcase name="c0"><skipped/></testcase><testcase name="c1"/>'
    repo.evalpin("record", repo.write("../results.xml", f'<testsuite name="t" tests="2">{tests}</testsuite>'))
    assert team.gate(run="latest")["verdict"] == "undecided"
