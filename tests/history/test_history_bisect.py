import json
import random
import sys

import pytest
from support import CASES

from evalpin.analysis.bisect_search import locate


def search(seed, rate, last=64, skipped=()):
    chance, calls = random.Random(seed), []

    def sample(position, trials):
        if position in skipped:
            return None
        calls.append(trials)
        return sum(chance.random() < rate(position) for _ in range(trials)), trials

    return locate(last, sample), sum(calls)


def test_the_planted_commit_is_found_through_noise_and_cheaply():
    tries = [
        (seed % 64 + 1, *search(seed, lambda at, s=seed: 0.9 if at <= s % 64 else 0.1)) for seed in range(200)
    ]
    assert sum(found.verdict == "found" and found.bad == planted for planted, found, _ in tries) >= 190
    # Six full runs of even 20 cases and 5 trials take 600 calls.
    assert sum(calls for _, _, calls in tries) / 200 < 60


@pytest.mark.parametrize("rate", [1.0, 0.9, 0.5, 0.0])
def test_noise_alone_is_rarely_blamed_on_a_commit(rate):
    assert sum(search(seed, lambda _: rate)[0].verdict == "found" for seed in range(40)) <= 1


def test_of_two_steps_a_real_one_is_named():
    found = [search(seed, lambda at: 1.0 if at < 20 else 0.5 if at < 45 else 0.0)[0] for seed in range(40)]
    assert sum(each.verdict == "found" and each.bad in (20, 45) for each in found) >= 36
    assert sum(each.partial for each in found) >= 25
    assert not search(0, lambda at: at < 20)[0].partial


def test_a_gradual_decline_is_blamed_on_no_commit():
    found = [search(seed, lambda at: min(1, max(0, (40 - at) / 16)))[0] for seed in range(12)]
    assert {(each.verdict, each.confidence) for each in found} == {("unclear", 0)}


def test_a_prompt_that_the_pin_leaves_out_does_not_shift_the_blame(project):
    project.write("broken.txt", "")
    project.write(
        "agent.py", "def respond(t):\n    return t if t in open('broken.txt').read() else t.upper()\n"
    )
    good = project.commit()
    project.write("broken.txt", "q1")
    culprit = project.commit()
    project.commit("Nothing")
    project.replace("agent.py", "def", "# Innocent.\ndef")
    project.commit()
    result = bisect(project, good, "--case", "c1")
    assert (result["commit"], result["cases"][0]["outside_pin"]) == (culprit, True)


def test_skipped_commits_leave_a_range():
    found, _ = search(0, lambda at: at < 30, skipped={28, 29, 30, 32, 16})
    assert (found.verdict, found.good, found.bad) == ("found", 27, 31)


def agent(repo, number, broken=(), top=""):
    source = f"{top}\n# {number}\ndef respond(text):\n    return 'no' if text in {list(broken)} else text.upper()\n"
    repo.write("agent.py", source)
    return repo.commit(f"Agent {number}")


def bisect(repo, *words, status=0):
    return repo.json("bisect", *words, "--jobs", "1", status=status)


def test_only_agent_commits_and_the_case_are_tried_and_nothing_is_touched(project, tmp_path):
    log = tmp_path / "calls"
    good = project.git("rev-parse", "HEAD")
    agent(project, 1, top="import missing_module")
    project.write("notes.txt", "x")
    project.commit("Notes")
    agent(project, 2)
    culprit = agent(project, 3, ["q1"])
    project.replace(CASES, "Q1", "no")
    project.commit("Make the old suite accept it")
    agent(project, 4, ["q1"])
    project.replace(CASES, '"no"', '"Q1"')
    project.write("agent.py", f"open({str(log)!r}, 'w')\n")
    before = project.git("status", "--porcelain"), project.git("for-each-ref")
    result = bisect(project, good, "HEAD", "--case", "c1")
    assert (result["commit"], result["commits"], result["agent_commits"]) == (culprit, 6, 4)
    assert result["confidence"] >= 0.99 and result["calls"]["agent"] < 30
    assert (project.git("status", "--porcelain"), project.git("for-each-ref")) == before
    assert not log.exists()


def test_a_culprit_behind_commits_that_cannot_run_is_a_range(project):
    broken = agent(project, 1, top="def (")
    after = agent(project, 2, ["q1"])
    result = bisect(project, "HEAD~2", "--case", "c1", status=3)
    assert (result["commit"], result["verdict"], result["candidates"]) == (None, "range", [broken, after])
    assert "SyntaxError" in result["skipped"][broken]


def test_a_command_that_crashes_on_everything_is_skipped_and_on_one_case_is_blamed(project):
    project.write(
        "evals/evalpin.toml", f'[agent]\ncommand = [{json.dumps(sys.executable)}, "-S", "agent.py"]\n'
    )
    answer = "text = input().strip('\"')\nassert text not in {}\nprint(text.upper())\n"
    shas = []
    for number, source in enumerate([answer.format([]), "(", answer.format([]), answer.format(["q1"])]):
        project.write("agent.py", f"{source}# {number}\n")
        shas.append(project.commit())
    result = bisect(project, shas[0], "--case", "c1")
    assert result["commit"] == shas[3]
    assert list(result["skipped"]) == [shas[1]]


def test_the_score_is_traced_to_each_commit_that_lowered_it(project):
    small = agent(project, 1, ["q0"])
    agent(project, 2, ["q0"])
    large = agent(project, 3, ["q0", "q1", "q2"])
    result = bisect(project, "HEAD~3", "HEAD")
    assert result["commit"] == large
    blamed = {case["case"]: case["commits"][0]["commit"] for case in result["cases"]}
    assert blamed == {"c0": small, "c1": large, "c2": large}


def test_the_search_goes_into_a_merged_branch(project):
    project.git("switch", "-c", "side")
    culprit = agent(project, 1, ["q1"])
    agent(project, 2, ["q1"])
    project.git("switch", "main")
    project.git("merge", "--no-ff", "side", "-m", "Merge")
    text = project.evalpin("bisect", "HEAD~1", "--case", "c1", "--jobs", "1").stdout
    assert f"Commit {culprit[:7]} broke case `c1`" in text and "It came in with" in text


def test_a_file_that_the_pin_leaves_out_does_not_shift_the_blame(project):
    project.write("words.py", "BROKEN = []\n")
    project.write(
        "agent.py", "import words\ndef respond(t):\n    return t if t in words.BROKEN else t.upper()\n"
    )
    good = project.commit()
    project.write("words.py", "BROKEN = ['q1']\n")
    culprit = project.commit()
    project.replace("agent.py", "import", "# Innocent.\nimport")
    project.commit()
    result = bisect(project, good, "--case", "c1")
    assert (result["commit"], result["unpinned"]) == (culprit, ["words.py"])


def test_no_commit_is_named_without_a_drop(project):
    agent(project, 1)
    assert "do not differ" in bisect(project, "HEAD~1", "--case", "c1", status=3)["summary"]
    assert "--max-calls 3" in bisect(project, "HEAD~1", "--case", "c1", "--max-calls", "3", status=3)["error"]
    assert "older" in bisect(project, "HEAD", "HEAD~1", status=2)["error"]
    project.commit("Nothing")
    assert bisect(project, "HEAD~1", status=3)["calls"] == {"agent": 0, "judge": 0}


def test_a_service_is_refused(project):
    project.write("evals/evalpin.toml", '[agent]\nurl = "http://127.0.0.1:9/"\n')
    project.commit()
    assert "is a service" in bisect(project, "HEAD~1", status=3)["error"]


SERVER = """\
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"{}")
HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""


def test_each_commit_of_a_started_service_answers_for_itself(project):
    start = json.dumps([sys.executable, "-S", "agent.py", "{port}"])
    project.write("evals/evalpin.toml", f'[agent]\nurl = "http://127.0.0.1:{{port}}/"\nstart = {start}\n')
    shas = []
    for answer in ("Q1", "no"):
        project.write("agent.py", SERVER.format(answer))
        shas.append(project.commit())
    assert bisect(project, *shas, "--case", "c1")["commit"] == shas[1]


def test_an_agent_older_than_the_suite_gets_the_suites_fixtures_and_judges(repo):
    inner = type(repo)(repo.root / "bot")
    source = "def respond(text, context):\n    return open(context['fixtures'] + '/a.txt').read(){}\n"
    shas = []
    for ending in ("", ".strip()", ".upper()", ".upper().strip()"):
        inner.write("agent.py", source.format(ending))
        shas.append(repo.commit())
    inner.agent(inner.read("agent.py"))
    inner.judge("quiet", "def grade(row):\n    return row['output'] == 'hello'\n")
    inner.write("evals/fixtures/a.txt", "hello")
    inner.rows(CASES, [{"id": "c", "input": "x", "tags": ["t"]}])
    assert bisect(inner, shas[0], "--tag", "t")["commit"] == shas[2]
