import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from gate_support import GATES, Team, case, rule, step
from support import Repo

from evalpin.errors import EvalpinError
from evalpin.gates.approve import approve_report
from evalpin.gates.releases import last_release

REPORT = "evals/reports/changed_cases.md"
RELEASE = """\
nightly:
  all: {trials: 2, block_if: pass_rate < 75%}
  checks: {compare_to: last_release, artifact: changed_cases.md}
on_release:
  require: [nightly_green, changed_cases_reviewed]
  online_ab: only_for_flagged_major_changes
"""


@pytest.fixture
def team(repo):
    team = Team(repo).start(RELEASE)
    repo.git("tag", "-a", "-m", "First", "v1.0")
    return team


def verdicts(found):
    return {each["subject"]: each["verdict"] for each in found["findings"]}


def test_a_release_runs_a_missing_nightly_and_needs_a_review_of_each_new_report(team):
    team.agent("q1")
    team.commit()
    found = team.gate("release")
    assert verdicts(found) == {
        "nightly_green": "pass",
        "changed_cases_reviewed": "block",
        "online_ab": "pass",
    }
    assert found["reports"][0]["broke"] == ["c1"]
    approve_report(team.repo.suite(), None)
    team.commit()
    team.repo.git("tag", "v1.1")
    team.calls()
    assert (team.gate("release")["verdict"], team.calls()) == ("pass", [])
    team.gate("nightly")
    assert team.gate("release")["verdict"] == "pass"
    team.world(wrong=["q2"])
    team.gate("nightly")
    assert verdicts(team.gate("release"))["changed_cases_reviewed"] == "block"


def test_a_nightly_of_other_pins_or_under_a_higher_bar_is_not_green(team):
    team.gate("nightly")
    team.agent("q1", "q2", "q3")
    team.commit()
    assert "not of the agent" in team.gate("release", run="nightly")["summary"]
    assert verdicts(team.gate("release"))["nightly_green"] == "block"
    team.repo.replace(GATES, "75%", "50%")
    team.commit()
    assert verdicts(team.gate("release"))["nightly_green"] == "block"
    team.gate("nightly")
    assert verdicts(team.gate("release"))["nightly_green"] == "pass"


def test_an_edited_report_cannot_be_approved_and_one_saved_on_windows_can(team):
    team.agent("q1")
    team.gate("nightly")
    text = team.repo.read(REPORT)
    team.repo.write(REPORT, text.replace("1 broke", "0 broke").encode())
    with pytest.raises(EvalpinError, match="edited after the gate wrote it"):
        approve_report(team.repo.suite(), REPORT)
    team.repo.write(REPORT, text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert len(approve_report(team.repo.suite(), REPORT).files) == 2


def test_the_baseline_is_brought_to_todays_judges_and_cases_from_its_outputs(team):
    team.run()
    team.judge(words="wrong Q3")
    team.cases([case(0, critical=True), *map(case, range(1, 11))])
    team.agent("q10")
    team.commit()
    team.calls()
    found = team.gate("nightly")
    assert (found["reports"][0]["broke"], found["reports"][0]["fixed"]) == (["c10"], [])
    assert len(team.calls()) == 22 + 2
    team.gate("nightly")
    assert len(team.calls()) == 22


def test_a_nightly_on_the_release_itself_sees_drift(team):
    team.run(trials=5)
    team.world(wrong=["q1", "q2"])
    for _ in range(2):
        found = team.gate("nightly")
        assert (found["verdict"], rule(found, 1)["subject"]) == ("warn", "real_drop")


@pytest.mark.parametrize("tag_first", [False, True])
def test_the_first_release_can_be_reviewed(repo, tag_first):
    repo.commit("Before evalpin")
    repo.git("tag", "unrelated")
    team = Team(repo).start(RELEASE)
    if tag_first:
        repo.git("tag", "v1.0")
    assert team.gate("nightly")["verdict"] == "pass"
    approve_report(repo.suite(), None)
    repo.git("tag", "-f", "v1.0")
    assert team.gate("release")["verdict"] == "pass"


def test_the_last_release_is_the_newest_final_tag(team, tmp_path):
    for tag in ("v1.10", "v2.0-rc1", "docs"):
        team.repo.commit()
        team.repo.git("tag", tag)
    assert last_release(team.repo.suite()).tag == "v1.10"
    shallow = Team(team.repo.clone(tmp_path / "shallow", "--depth=1"), tmp_path)
    found = shallow.gate("release")
    assert found["verdict"] == "undecided"
    assert "git fetch --unshallow" in found["findings"][1]["hint"]


def test_a_major_change_needs_an_online_win(team):
    repo = team.repo
    repo.write(
        GATES, step("block_if: pass_rate < 50%") + "on_release: {online_ab: only_for_flagged_major_changes}\n"
    )
    team.judge()
    team.agent("q1", "q2", "q3")
    team.commit()
    team.run("control", 5)
    team.agent()
    team.commit()
    team.run("candidate", 5)
    assert team.gate("release")["verdict"] == "pass"
    assert team.gate("release", major=True)["verdict"] == "block"
    repo.commit("Swap the model\n\nEvalpin-Change: major")
    assert team.gate("release")["verdict"] == "block"
    pin = repo.suite().pins["judges"]
    for name, passed in (("control", 120), ("candidate", 180)):
        repo.rows(f"../{name}.jsonl", [{"passed": n < passed, "judges_pin": pin} for n in range(200)])
    repo.evalpin("ab", "../control.jsonl", "../candidate.jsonl", "--base", "control", "--run", "candidate")
    assert team.gate("release")["verdict"] == "pass"


def test_a_service_of_unknown_version_is_released_by_naming_its_nightly(team, monkeypatch):
    class Service(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"Q0")

        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Service) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        team.repo.write("evals/evalpin.toml", f'[agent]\nurl = "http://127.0.0.1:{server.server_port}/"\n')
        team.cases([case(0)])
        team.commit()
        team.repo.git("tag", "v1.1")
        team.repo.commit()
        found = team.gate("release")
        server.shutdown()
    assert "is a service" in team.repo.read(REPORT)
    assert f"--run {found['nightly']['id']}" in found["findings"][1]["hint"]
    approve_report(team.repo.suite(), None)
    assert team.gate("release", run=found["nightly"]["id"])["verdict"] == "pass"


def test_a_project_in_a_subfolder_has_its_own_tags_and_sign_offs(repo, tmp_path):
    (repo.root / "apps/bot").mkdir(parents=True)
    team = Team(Repo(repo.root / "apps/bot"), tmp_path).start(
        RELEASE, settings='[release]\ntags = "bot/v*"\n'
    )
    repo.git("tag", "bot/v1")
    team.agent("q1")
    team.commit()
    repo.git("tag", "v9")
    assert team.gate("nightly")["reports"][0]["against"] == "bot/v1"
    approve_report(team.repo.suite(), None)
    assert team.gate("release")["verdict"] == "pass"


def test_a_team_gets_from_adoption_to_a_release_on_a_protected_main(tmp_path):
    """Main moves only by merges, and every CI job starts from a fresh clone."""
    origin = tmp_path / "origin.git"
    origin.mkdir()
    (origin := Repo(origin)).git("init", "--bare")
    clones = iter(range(99))

    def clone():
        return Team(origin.clone(tmp_path / f"clone{next(clones)}"), tmp_path)

    def merge(member):
        member.repo.git("push", "origin", "HEAD:main")

    ana = clone()
    ana.repo.write(".gitignore", "__pycache__/\n")
    ana.agent("q1")
    ana.cases([case(0, critical=True), *map(case, range(1, 16))])
    ana.repo.commit("An agent and its cases")
    ana.repo.git("tag", "v0.9")
    ana.repo.write(GATES, step("block_if: pass_rate < 50%") + RELEASE.replace("75%", "30%"))
    ana.judge(calibrated=False)
    ana.repo.evalpin("init")
    ana.repo.evalpin("verify")
    ana.repo.commit("Adopt evalpin")
    ana.repo.git("tag", "v1.0")
    ana.repo.git("push", "--tags", "origin", "HEAD:main")

    bo = clone()
    ana.repo.replace("evals/judges/tone/prompt.md", "Fail wrong", "Fail wrong Q2")
    assert "evalpin calibrate tone" in ana.repo.evalpin("verify", status=1).stdout
    ana.judge(words="wrong Q2")
    ana.commit()
    merge(ana)
    bo.agent()
    bo.repo.rows("evals/cases/golden/more.jsonl", [case(16)])
    bo.commit()
    bo.repo.git("pull", "--no-rebase", status=1)
    bo.repo.evalpin("lock")
    bo.repo.commit("Merge main")
    bo.repo.git("push", "origin", "HEAD:refs/heads/fix")

    ci = clone().repo
    ci.git("switch", "fix")
    found = ci.json("gate", "on_pull_request", "--base", "origin/main")
    assert (found["verdict"], found["attribution"]["effects"]["agent"]["fixed"]) == ("pass", ["c1"])
    ci.evalpin("verify", "--base", "origin/main")
    merge(bo)

    # From here on, no two runs give the same report.
    ana.world(flaky=[f"q{n}" for n in range(6, 16)])
    ci = clone().repo
    ci.evalpin("gate", "nightly")
    ci.evalpin("export", "latest", "--out", tmp_path / "run.zip")

    ana.repo.git("pull")
    approval = ana.repo.json("approve", "report", ci.root / REPORT)
    assert "evalpin import" in approval["note"]
    ana.repo.commit("Approve the changed cases")
    ana.repo.git("tag", "v1.1")
    ana.repo.git("push", "--tags", "origin", "HEAD:main")

    ci = clone()
    ci.repo.evalpin("import", tmp_path / "run.zip")
    ci.calls()
    done = ci.repo.evalpin("gate", "on_release", "--json")
    assert (json.loads(done.stdout)["verdict"], ci.calls()) == ("pass", [])
