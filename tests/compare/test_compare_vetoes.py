import pytest
from scripted import Scripted, ids

from evalpin.analysis.confirm import excused_cases, find_vetoes
from evalpin.git.project import Project
from evalpin.runs.store import open_run

CRITICAL = {"critical": True}


def verdicts(found):
    return {row["id"]: row["verdict"] for row in found["critical"]}


def test_one_failed_trial_of_a_critical_case_vetoes(repo):
    story = Scripted(
        repo, dict.fromkeys(("check", "crash", "judge", "fine", "always"), CRITICAL) | {"plain": {}}
    )
    story.judge(prompt=None)
    story.run("a", {"always": "F"}, 3)
    excuse = {
        name: CRITICAL | {"known_failure": {"reason": "r", "until": until}}
        for name, until in (("excused", "2999-01-01"), ("expired", "2001-01-01"))
    }
    story.cases(
        dict.fromkeys(("check", "crash", "judge", "fine", "always", "new"), CRITICAL) | {"plain": {}} | excuse
    )
    story.run(
        "b",
        {"check": "PFP", "crash": "PEP", "judge": "PJP"}
        | dict.fromkeys(("always", "new", "plain", *excuse), "F"),
        3,
    )
    found = repo.json("compare", "a", "b", status=1)
    vetoes = ("always", "check", "crash", "expired", "judge", "new")
    assert verdicts(found) == dict.fromkeys(vetoes, "veto") | {"excused": "warn"}
    assert ids(found["broke"]) == ["plain"]

    run = open_run(project := Project(repo.root), "b")
    of_base = find_vetoes(project, run, critical={"plain", "excused", "check", "deleted"}, excused={"check"})
    assert [each.id for each in of_base.vetoes] == ["excused", "plain"]
    assert [len(excused_cases(run.record, day)) for day in ("2001-01-01", "2001-01-02")] == [2, 1]


@pytest.mark.parametrize(
    "settings, calibrated, letters, verdict, status, calls",
    [
        ("", True, "J", "warn", 0, 0),
        ("critical = true\n", False, "J", "warn", 0, 0),
        ("critical = true\n", True, "JJPJPJ", "veto", 1, 5),
        ("critical = true\n", True, "JJPJPP", "warn", 0, 5),
        ("critical = true\n", True, "JJPU", "undecided", 3, 5),
    ],
)
def test_a_model_judge_vetoes_only_once_confirmed(
    repo, settings, calibrated, letters, verdict, status, calls
):
    story = Scripted(repo, {"x": CRITICAL})
    story.judge(settings)
    if calibrated:
        story.calibrate()
    story.run("a", {})
    story.run("b", {"x": letters})
    story.agent("later", {})
    assert verdicts(repo.json("compare", "a", "b", status=status)) == {"x": verdict}
    assert story.calls()[2:] == ["b:x"] * calls


def test_an_incomplete_run_is_undecided_unless_it_vetoes(repo):
    story = Scripted(repo, {"x": CRITICAL, "y": {}})
    story.judge()
    story.run("a", {})
    story.run("b", {"y": "U"}, status=3)
    story.run("c", {"y": "U", "x": "F"}, status=3)
    found = repo.json("compare", "a", "b", status=3)
    assert (found["broke"], found["unpaired"]["unscored"], found["veto"]) == ([], ["y"], False)
    assert repo.json("compare", "a", "c", status=1)["veto"]


def test_with_no_paired_case_there_is_no_score_but_a_veto_stands(repo):
    story = Scripted(repo, {"x": {}})
    story.run("a", {})
    story.cases({"y": CRITICAL})
    story.run("b", {"y": "PF"})
    story.run("c")
    assert repo.json("compare", "a", "b", status=3)["after"] is None
    assert repo.evalpin("compare", "a", "c", status=1).stdout.startswith("VETO")


def test_an_imported_verdict_vetoes_and_cannot_be_run_again(repo):
    Scripted(repo, {"x": CRITICAL, "y": {}})
    repo.lock_and_commit()
    for name, passed in (("a", True), ("b", False)):
        file = repo.rows(f"../{name}.jsonl", [{"case": "x", "passed": passed}, {"case": "y", "passed": True}])
        repo.evalpin("record", file, "--name", name)
    assert verdicts(repo.json("compare", "a", "b", status=1)) == {"x": "veto"}
    found = repo.json("compare", "b", "a", "--confirm", 1, status=3)
    assert found["fixed"][0]["confirmed"] is None and "was not re-run" in " ".join(found["notes"])
