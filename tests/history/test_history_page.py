import json
import re
import shutil

import pytest
from support import CASES, Repo

from evalpin.git.project import Project
from evalpin.runs.store import open_run, save_run

HOSTILE = "</script><script>window.ran=1</script><img src=//example.invalid/x onerror='window.ran=1'><!--"


def change(repo):
    """From run `before` to run `after`, a new agent breaks a hostile case and `c1`, and fixes `c2`."""
    hostile = {
        "id": HOSTILE,
        "input": "x",
        "tags": [HOSTILE],
        "description": HOSTILE,
        "checks": [{"equals": "X"}],
    }
    repo.write(CASES, repo.read(CASES) + json.dumps(hostile) + "\n")
    repo.judge(
        "tone",
        f"def grade(row):\n    return {{'passed': 'SECRET' not in row['output'], 'reason': {HOSTILE!r}}}\n",
    )
    repo.write(
        "evals/gates.yml",
        "on_pull_request:\n  core:\n    block_if: pass_rate < 70%\n    block_if: any_confirmed_break\n",
    )
    for name, wrong in (("before", ["q2"]), ("after" + HOSTILE, ["x", "q1"])):
        repo.write(
            "agent.py", f"def respond(t):\n    return {'SECRET' + HOSTILE!r} if t in {wrong} else t.upper()\n"
        )
        repo.lock_and_commit()
        repo.evalpin("run", "--name", name, "--jobs", "1")
    return repo


def data_of(text):
    return json.loads(re.search(r'id="data">(.*?)</script>', text)[1])


def test_the_page_holds_outputs_only_when_asked_and_stays_out_of_git(project):
    assert "no run to report on" in project.evalpin("report", status=2).stderr
    before = change(project).git("status", "--porcelain")
    assert project.json("report")["attributed"]
    text = project.read("evals/reports/report.html")
    assert "SECRET" not in text and HOSTILE not in text
    assert text.count("<script") == 2
    assert "it can span 0 for a step that is real" in text
    gates = re.sub("<[^>]+>", " ", re.search('id="gates".*?</section>', text)[0])
    assert re.search(r"✗ block +core +block if +pass_rate &lt; 70% +60", gates)
    assert re.search(r"not checked +core +block if +any_confirmed_break", gates)
    flips = [(flip["id"], flip["kind"], flip["causes"]) for flip in data_of(text)["flips"]]
    assert flips == [(HOSTILE, "broke", ["agent"]), ("c1", "broke", ["agent"]), ("c2", "fixed", ["agent"])]
    assert project.git("status", "--porcelain") == before
    project.evalpin("report", "--outputs", "--out", "page.html")
    assert [side["text"] for side in data_of(project.read("page.html"))["flips"][1]["outputs"]] == [
        "Q1",
        "SECRET" + HOSTILE,
    ]
    assert "no HTML file" in project.evalpin("report", "--out", "agent.py", status=2).stderr


def test_the_page_makes_no_call_unless_asked(project, tmp_path):
    calls = tmp_path / "calls"
    project.evalpin("run")
    project.write("agent.py", f"def respond(text):\n    open({str(calls)!r}, 'w')\n    return text.upper()\n")
    project.replace(CASES, "q1", "q11")
    project.lock_and_commit()
    project.evalpin("run")
    calls.unlink()
    assert "evalpin attribute" in project.evalpin("report").stdout
    assert not calls.exists()
    assert project.json("report", "--attribute")["calls"]["agent"] == 1
    again = project.json("report")
    assert again["attributed"] and not any(again["calls"].values())
    project.replace("evals/evalpin.toml", 'paths = ["agent.py"]', "")
    assert "agent's pin" in project.evalpin("report", "--out", "page.html").stdout


def test_a_veto_that_needs_a_rerun_is_left_open(project, tmp_path):
    calls = tmp_path / "calls"
    source = f"def grade(row):\n    open({str(calls)!r}, 'w')\n    return row['output'] == 'good'\n"
    project.judge("tone", source, prompt="Is it kind?", settings="critical = true\n")
    labels = [{"input": n, "output": "good" if n % 2 else "bad", "label": bool(n % 2)} for n in range(20)]
    project.rows("evals/judges/tone/calibration.jsonl", labels)
    project.replace(CASES, '"id": "c0"', '"id": "c0", "critical": true')
    project.write("evals/gates.yml", "nightly:\n  all:\n    block_if: any_critical_case_fails\n")
    project.evalpin("calibrate")
    project.lock_and_commit()
    project.evalpin("run")
    calls.unlink()
    project.evalpin("report")
    text = re.sub("<[^>]+>", "", project.read("evals/reports/report.html"))
    assert "nightly: ? undecided" in text and "100.0% (10/10)" in text
    assert not calls.exists()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """Opens a file. The test fails on any console message, script error or further request."""
    faults = []

    def open_file(file, **options):
        page = browser.new_page(offline=True, **options)
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url == file.as_uri() or faults.append(request.url))
        page.goto(file.as_uri())
        return page

    yield open_file
    assert faults == []


@pytest.fixture(scope="module")
def changed(tmp_path_factory):
    repo = change(Repo.create(tmp_path_factory.mktemp("page") / "repo").scaffold())
    repo.evalpin("report", "--outputs", "--out", "page.html")
    return repo


def ids(page, section):
    return page.locator(f"#{section} tbody .id").all_text_contents()


@pytest.mark.browser
def test_markup_in_an_id_output_or_reason_stays_text(changed, visit):
    page = visit(changed.root / "page.html")
    page.locator("#flips td button").first.click()
    assert ids(page, "flips")[0] == HOSTILE and HOSTILE in ids(page, "grid")
    shown = page.locator("#flips .outputs").first.inner_text()
    assert f"SECRET{HOSTILE}" in shown and f"judge tone: {HOSTILE}" in shown
    assert HOSTILE in page.title() and HOSTILE in page.inner_text("h1")
    assert page.evaluate("[window.ran, document.scripts.length, document.images.length]") == [None, 2, 0]


@pytest.mark.browser
def test_filters_work_by_keyboard(changed, visit):
    page = visit(changed.root / "page.html")
    page.focus("#flips [name=text]")
    page.keyboard.type("C")
    page.keyboard.type("1")
    assert ids(page, "flips") == ["c1"]
    page.fill("#flips [name=text]", "")
    page.keyboard.press("Tab")
    page.keyboard.press("End")
    assert ids(page, "flips") == ["c2"]
    page.select_option("#flips [name=tags]", HOSTILE)
    assert page.inner_text("#flips [role=status]") == "No case matches (3 in all)"
    page.select_option("#grid [name=show]", "failing")
    assert ids(page, "grid") == [HOSTILE, "c1"]
    assert page.locator("#grid tbody tr").nth(1).locator("td").all_text_contents() == ["✓ 1/1", "✗ 0/1"]


@pytest.mark.browser
def test_it_follows_the_theme_and_fits_a_phone(changed, visit):
    page = visit(changed.root / "page.html", color_scheme="dark", viewport={"width": 360, "height": 700})
    paper = "getComputedStyle(document.body).backgroundColor"
    assert page.evaluate(paper) == "rgb(20, 23, 28)"
    page.press("#theme", "Enter")
    assert page.evaluate(paper) == "rgb(255, 255, 255)"
    assert page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.browser
def test_ten_thousand_cases_keep_the_document_small(project, visit):
    project.evalpin("run")
    home = Project(project.root)
    record = open_run(home, "latest").record
    for number, letter in enumerate("PF"):
        case = record["cases"]["c0"] | {"outcomes": letter, "graders": {"check:equals": letter}}
        cases = {f"case-{n:05}": case for n in range(10_000)}
        save_run(
            home,
            record
            | {"id": f"{number:08}", "created": f"209{number}" + record["created"][4:], "cases": cases},
        )
    project.evalpin("report", "--out", "page.html")
    page = visit(project.root / "page.html")
    assert page.inner_text("#flips [role=status]") == "1–25 of 10,000"
    page.click("#flips [name=next]")
    assert ids(page, "flips")[0] == "case-00025"
    for section in ("flips", "grid"):
        page.fill(f"#{section} [name=text]", "09999")
        assert ids(page, section) == ["case-09999"]
        page.fill(f"#{section} [name=text]", "")
    assert page.evaluate("document.querySelectorAll('*').length") < 1500
