"""A change cannot lower its own bar."""

import pytest
from gate_support import CASES, GATES, Team, case, step

from evalpin.errors import EvalpinError
from evalpin.gates.approve import approve_changes, approve_rubric
from evalpin.gates.verify import verify_suite

BAR = step("cases: golden", "block_if: pass_rate < 95%", "block_if: any_critical_case_fails")
RELEASE = "nightly: {all: {cases: all}}\non_release: {require: nightly_green}\n"
FOREVER = {"reason": "later", "until": "2999-01-01"}


@pytest.fixture
def team(repo):
    return Team(repo).start(BAR, [case(0, critical=True), case(1, critical=True), *map(case, range(2, 10))])


def move_out(team, number):
    team.edit_case(f"c{number}")
    team.repo.rows("evals/cases/other/cases.jsonl", [case(number, critical=number == 0)])


DODGES = {
    "unflag": (0, lambda t: t.edit_case("c0", critical=None)),
    "delete": (0, lambda t: t.edit_case("c0")),
    "skip": (0, lambda t: t.edit_case("c0", skip=True)),
    "excuse": (0, lambda t: t.edit_case("c0", known_failure=FOREVER)),
    "rewrite the check": (0, lambda t: t.edit_case("c0", checks=[{"equals": "wrong"}])),
    "rewrite the input": (0, lambda t: t.edit_case("c0", input="Q0")),
    "rename and unflag": (0, lambda t: t.edit_case("c0", id="z", critical=None)),
    "move a critical case": (0, lambda t: move_out(t, 0)),
    "move": (5, lambda t: move_out(t, 5)),
    "delete a plain case": (5, lambda t: t.edit_case("c5")),
    "swap the check": (5, lambda t: t.edit_case("c5", checks=[{"regex": "."}])),
    "lower the bar": (5, lambda t: t.repo.replace(GATES, "95%", "50%")),
}


@pytest.mark.parametrize("name", DODGES)
def test_a_dodge_is_blocked_and_named_until_it_is_approved(team, name):
    number, dodge = DODGES[name]
    team.agent(f"q{number}")
    dodge(team)
    if name in ("unflag", "rename and unflag"):
        team.repo.replace(GATES, "95%", "50%")
    team.commit()
    assert team.gate()["verdict"] in ("pass", "warn")
    assert team.gate(base=team.base, run="latest")["verdict"] in ("block", "undecided")
    found = team.gate(base=team.base)
    assert found["verdict"] == "block"
    assert found["vetoes"] == ["c0"] * (number == 0)
    assert any(each["weakens"] and not each["approved_by"] for each in found["alterations"])
    approve_changes(team.repo.suite(), team.base)
    assert team.gate(base=team.base)["verdict"] in ("pass", "warn")
    assert not verify_suite(team.repo.suite(), base=team.base).problems


def test_deleting_the_gates_or_the_last_critical_case_gets_nowhere(team):
    team.agent("q0")
    team.cases(list(map(case, range(2, 10))))
    team.commit()
    assert team.gate(base=team.base)["vetoes"] == ["c0"]
    (team.repo.root / GATES).unlink()
    team.commit()
    assert team.gate(base=team.base)["vetoes"] == ["c0"]


def test_a_check_that_is_a_judge_cannot_be_edited_past_a_veto(repo):
    repo.judge("sane", "def grade(item):\n    return item['output'] != 'wrong'\n")
    team = Team(repo).start(BAR, [case(0, critical=True, checks=[])])
    team.agent("q0")
    repo.judge("sane", "def grade(item):\n    return True\n")
    team.commit()
    assert team.gate(base=team.base)["vetoes"] == ["c0"]


def test_harmless_weakenings_warn_and_ordinary_edits_pass(team):
    team.edit_case("c3", input="new", checks=[{"equals": "NEW"}])
    team.edit_case("c0", checks=[{"equals": "Q0"}, {"contains": "Q"}])
    team.edit_case("c1", id="renamed")
    team.commit()
    assert team.gate(base=team.base)["verdict"] == "pass"
    team.edit_case("c5")
    team.commit()
    assert team.gate(base=team.base)["verdict"] == "warn"
    team.edit_case("c0")
    team.commit()
    assert team.gate(base=team.base)["verdict"] == "block"


def test_a_new_case_is_a_known_failure_only_once_approved(team):
    team.repo.rows("evals/cases/golden/new.jsonl", [case(10, critical=True, known_failure=FOREVER)])
    team.agent("q10")
    team.commit()
    assert team.gate(base=team.base)["vetoes"] == ["c10"]
    team.repo.write(".git/info/exclude", "*.json\n")
    with pytest.raises(EvalpinError, match="git ignores evals/signoffs/"):
        approve_changes(team.repo.suite(), team.base)
    team.repo.write(".git/info/exclude", "")
    approve_changes(team.repo.suite(), team.base)
    assert team.gate(base=team.base)["verdict"] == "warn"


def test_an_approval_holds_for_that_bar_and_that_change_only(team):
    def pending(base):
        return [problem.kind for problem in verify_suite(team.repo.suite(), base=base).problems]

    team.repo.replace(GATES, "95%", "90%")
    approve_changes(team.repo.suite(), team.base)
    assert pending(team.base) == []
    team.repo.replace(GATES, "90%", "10%")
    assert pending(team.base) == ["weakening"]
    team.repo.replace(GATES, "10%", "99%")
    raised = team.commit()
    team.repo.replace(GATES, "99%", "90%")
    assert pending(raised) == ["weakening"]


def test_an_uncommitted_or_later_edit_lowers_no_bar(team):
    team.agent("q5")
    team.run("before")
    team.repo.replace(GATES, "95%", "50%")
    team.run("meanwhile")
    assert team.gate()["verdict"] == "block"
    team.commit()
    assert [team.gate(run=name)["verdict"] for name in ("before", "meanwhile", "latest")] == ["block"] * 3
    assert team.gate(run="before", base="HEAD")["verdict"] == "pass"


def test_a_base_with_no_gates_or_no_suite_leaves_the_changes_own(repo):
    empty = repo.commit()
    team = Team(repo).start("")
    repo.write(GATES, BAR)
    team.agent("q5")
    team.commit()
    assert [team.gate(base=base)["steps"]["checks"]["verdict"] for base in (empty, team.base)] == [
        "block"
    ] * 2


def test_a_branch_that_is_behind_is_held_to_the_base_and_blamed_for_nothing(team):
    team.repo.git("branch", "work")
    team.cases([case(n, critical=n in (0, 1, 2, 10)) for n in range(11)])
    team.commit()
    team.repo.git("switch", "work")
    found = team.gate(base="main")
    assert (found["verdict"], found["alterations"]) == ("pass", [])
    team.agent("q2")
    assert team.gate(base="main")["vetoes"] == ["c2"]


def test_a_change_to_both_agent_and_suite_is_attributed(team):
    team.agent("q5")
    assert team.gate(base=team.base)["attribution"] is None
    team.repo.write(
        CASES,
        team.repo.read(CASES) + '{"id": "new", "trace_id": "t", "input": "a", "checks": {"equals": "b"}}\n',
    )
    team.commit()
    effects = team.gate(base=team.base)["attribution"]["effects"]
    assert effects["agent"]["broke"] == ["c5"]
    assert (effects["agent"]["delta"], effects["cases"]["delta"]) == pytest.approx((-0.1, 9 / 11 - 0.9))


def test_the_attribution_has_an_edited_judge_that_the_stage_does_not_ask(repo):
    team = Team(repo).start(BAR, [case(0, critical=True), *map(case, range(1, 10)), case(10, skip=True)])
    team.judge()
    base = team.commit()
    team.agent("unused")
    team.judge(words="wrong Q0 Q3")
    team.commit()
    found = team.gate(base=base)
    assert found["verdict"] == "pass"
    effects = found["attribution"]["effects"]
    assert (effects["judges"]["broke"], effects["judges"]["delta"]) == (["c0", "c3"], pytest.approx(-0.2))
    assert effects["agent"]["delta"] == 0
    assert len(team.calls()) == 20, "each agent answers each case once"
    assert found["attribution"]["calls"] == {"agent": 10, "judge": 20}


@pytest.mark.parametrize("name", ["delete a plain case", "swap the check"])
@pytest.mark.parametrize(("rule", "verdict"), [("any_confirmed_break", "block"), ("real_drop", "undecided")])
def test_altering_a_case_hides_nothing_from_a_rule_with_a_baseline(repo, name, rule, verdict):
    team = Team(repo).start(step(f"block_if: {rule}"))
    DODGES[name][1](team)
    team.commit()
    assert team.gate(base=team.base)["verdict"] == "warn"
    team.agent("q5")
    team.commit()
    found = team.gate(base=team.base)
    assert (found["verdict"], found["steps"]["checks"]["rules"][-1]["cases"]) == (verdict, ["c5"])
    approve_changes(repo.suite(), team.base)
    assert team.gate(base=team.base)["verdict"] == "pass"


def test_a_fix_that_the_base_gained_after_the_fork_is_no_break(repo):
    team = Team(repo).start(step("block_if: any_confirmed_break"))
    team.agent("q5")
    fork = team.commit()
    team.agent()
    base = team.commit()
    repo.git("checkout", "-b", "change", fork)
    team.agent("q5", "unused")
    team.commit()
    assert team.gate(base=base)["verdict"] == "pass"
    team.agent("q5", "q6")
    assert team.gate(base=base)["steps"]["checks"]["rules"][0]["cases"] == ["c6"]


def test_the_base_runs_from_its_own_files_although_the_pins_are_equal(repo):
    team = Team(repo).start(step("block_if: any_confirmed_break"))
    repo.write("agent.py", "def respond(text):\n    return text.upper() + open('suffix.txt').read()\n")
    repo.write("evals/evalpin.toml", '[agent]\ncall = "agent:respond"\npaths = ["agent.py"]\n')
    repo.write("suffix.txt", b"")
    base = team.commit()
    team.run()
    repo.write("suffix.txt", b"!")
    team.commit()
    assert len(team.gate(base=base)["steps"]["checks"]["rules"][0]["cases"]) == 10


def test_a_check_that_is_a_judge_cannot_be_removed_past_a_rate(repo):
    repo.judge("sane", "def grade(item):\n    return item['output'] != 'wrong'\n")
    team = Team(repo).start(step("block_if: pass_rate < 95%"), [case(0, checks=[{"regex": "."}])])
    team.agent("q0")
    repo.git("rm", "-r", "evals/judges/sane")
    team.commit()
    assert team.gate(base=team.base)["verdict"] == "block"


def test_a_rate_that_only_new_cases_lift_over_its_bar_warns(team):
    team.agent("q5")
    team.repo.rows("evals/cases/golden/easy.jsonl", list(map(case, range(10, 20))))
    team.commit()
    found = team.gate(base=team.base)
    assert found["verdict"] == "warn"
    assert "without the cases that the change adds, 90.0% on 10 cases" in found["summary"]


def test_other_release_tags_and_a_lower_threshold_are_weakenings(repo):
    theirs = "[judges.theirs]\ndeterministic = true\nthreshold = 0.8\n"
    team = Team(repo).start(step("compare_to: last_release", "block_if: real_drop"), settings=theirs)
    repo.replace("evals/evalpin.toml", "0.8\n", '0.5\n[release]\ntags = "none*"\n')
    team.commit()
    pending = {each.kind for each in verify_suite(repo.suite(), base=team.base).base.pending}
    assert pending >= {"gate_release_tags", "judge_bar_lowered"}


def test_recorded_results_without_a_judges_verdicts_warn_and_are_no_error(repo):
    team = Team(repo).start(step("block_if: pass_rate < 95%"))
    team.judge()
    repo.write("evals/evalpin.toml", "")
    repo.write(GATES, step("block_if: pass_rate < 95%", "warn_if: tone < 90%") + RELEASE)
    team.commit()
    assert team.gate("release")["verdict"] == "undecided"
    rows = repo.rows("../results.jsonl", [{"case": f"c{n}", "passed": True} for n in range(10)])
    repo.evalpin("record", rows)
    found = team.gate(run="latest")
    assert found["verdict"] == "warn" and "no verdict of `tone`" in found["summary"]
    found = team.gate("release", major=True)
    assert found["verdict"] == "pass" and "`--major` has no effect" in found["notes"][0]
    assert "--run latest" in repo.evalpin("gate", "pr", status=2).stderr


def test_verify_lists_what_a_change_does_to_the_test(team):
    repo, labels = team.repo, "evals/judges/tone/calibration.jsonl"
    team.judge()
    base = team.commit()
    team.edit_case("c5")
    team.edit_case("c0", critical=None)
    team.edit_case("c6", judges=[])
    repo.replace(GATES, "95%", "90%")
    repo.replace("evals/judges/tone/judge.toml", "\n", "\n[calibration]\nmin_tpr = 0.5\n")
    rows = repo.read(labels).splitlines(keepends=True)
    repo.write(labels, rows[0].replace("false", "true") + "".join(rows[2:]))
    repo.evalpin("calibrate")
    team.commit()
    found = repo.json("verify", "--base", base, status=1)
    assert {(each["kind"], each["subject"]) for each in found["alterations"]} == {
        ("gate_lowered", "pull_request/checks"),
        ("case_removed", "c5"),
        ("case_not_critical", "c0"),
        ("case_grader_removed", "c6"),
        ("judge_bar_lowered", "tone/min_tpr"),
        ("label_flipped", "tone/l0"),
        ("label_removed", "tone/l1"),
    }
    repo.evalpin("approve", "changes", "--base", base, "--by", "@lead", "--reason", "Agreed")
    assert "approved by @lead: case `c5` was removed" in repo.evalpin("verify", "--base", base).stdout


def test_a_rubric_needs_its_owner_after_each_edit(team, tmp_path):
    repo, path = team.repo, "evals/rubrics/tone.md"

    def problems(where=repo, **options):
        return [problem.kind for problem in verify_suite(where.suite(), **options).problems]

    repo.write(path, "---\nowner: @policy\n---\nBe kind.\n")
    base = team.commit()
    assert problems() == []
    for edit in ("Be brief.", "Be exact."):
        repo.write(path, f"---\nowner: @policy\n---\n{edit}\n")
        team.commit()
        assert (problems(), problems(hook=True)) == (["unsigned_rubric"], [])
        assert team.gate()["verdict"] == "block"
        with pytest.raises(EvalpinError, match="owned by @policy, not by Test"):
            approve_rubric(repo.suite(), "tone")
        if edit == "Be exact.":
            assert problems(repo.clone(tmp_path / "shallow", "--depth=1")) == ["unsigned_rubric"]
        approve_rubric(repo.suite(), "tone", by="Policy")
        assert problems() == problems(base=base) == []
    repo.write(path, "---\nowner: me\n---\nAnything goes.\n")
    team.commit()
    approve_changes(repo.suite(), base, "me")
    with pytest.raises(EvalpinError, match="owned by @policy"):
        approve_rubric(repo.suite(), "tone", base, "me")
    assert problems(base=base) == ["unsigned_rubric"]
