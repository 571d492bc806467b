import json

import pytest
from markdown_it import MarkdownIt
from pytest import approx
from scripted import Scripted, ids
from support import Repo

from evalpin.analysis.compare_targets import targeted_cases
from evalpin.analysis.flaky import Flaky, find_flaky
from evalpin.demo.example import Example
from evalpin.demo.stories import CRITICAL_CASE, MIXED_CHANGE, RISKY_CHANGE, TARGETED_TAG
from evalpin.errors import EvalpinError
from evalpin.git.project import Project
from evalpin.runner.bench import Controls
from evalpin.runs.store import open_run


def test_the_score_rises_and_a_critical_case_vetoes(tmp_path):
    example = Example(str(tmp_path / "demo"), Controls())
    for name, edits in (("old", MIXED_CHANGE), ("new", RISKY_CHANGE)):
        example.edit(edits)
        example.commit(name)
        example.run(name)
    repo = Repo(example.project.root)
    found = repo.json("compare", "old", "new", "--targeted", TARGETED_TAG, status=1)
    assert found["after"] > found["before"] and found["veto"]
    assert [row["targeted"] for row in found["fixed"]] == [True] * 7 + [False] * 2
    assert [row["flaky"] for row in found["broke"]] == [False] * 3 + [True] * 2
    assert (
        [row["id"] for row in found["broke"] if row["critical"]] == ids(found["broke"])[:1] == [CRITICAL_CASE]
    )
    text = repo.evalpin("compare", "--targeted", TARGETED_TAG, status=1).stdout
    assert text.startswith("VETO by critical case `051`")
    assert "agent 2.4.2 → 2.5.0" in text and text.count("[not targeted; verify]") == 2
    assert (
        "051  5/5 → 0/5  [CRITICAL] [new break] $340 refund needs a person — check calls_tool: did not"
        in text
    )


@pytest.fixture(scope="module")
def changed(tmp_path_factory):
    cases = {
        name: {} for name in ("fix", "break", "worse", "crash", "wobbly", "same", "edited", "gone", "tagged")
    }
    story = Scripted(Repo.create(tmp_path_factory.mktemp("changed") / "repo"), cases)
    story.run("a", {"fix": "F", "wobbly": "PPF"}, 3)
    del cases["gone"]
    story.cases(cases | {"edited": {"checks": [{"contains": "no"}]}, "tagged": {"tags": ["t"]}, "new": {}})
    plan = {"break": "PFFP", "worse": "PPF", "crash": "E", "wobbly": "F", "tagged": "F"}
    story.run("b", plan, 3)
    return story


def test_only_cases_with_equal_input_and_grading_are_paired(changed):
    found = changed.repo.json("compare", "a", "b")
    assert (found["paired"], found["before"], found["after"]) == (7, approx(17 / 21), approx(9 / 21))
    assert found["unpaired"] == {
        "only_in_a": ["gone"],
        "only_in_b": ["new"],
        "edited": ["edited"],
        "unscored": [],
    }
    assert (ids(found["fixed"]), ids(found["worse"])) == (["fix"], ["worse"])
    # Trials that are mixed only under the new agent do not excuse the break.
    marks = {row["id"]: row["marks"] for row in found["broke"]}
    assert marks == {name: ["new break"] for name in ("break", "crash", "tagged")} | {
        "wobbly": ["flaky in recent history"]
    }
    assert "no such order" in found["broke"][1]["reason"]
    assert found["tags"]["t"]["before"]["rate"] == 1 and found["pass^k"]["3"]["after"] == approx(2 / 7)


def test_confirm_runs_only_the_flips_and_changes_no_figure(changed):
    plain, calls = changed.repo.json("compare", "a", "b"), len(changed.calls())
    state = changed.repo.git("status", "--porcelain")
    found = changed.repo.json("compare", "a", "b", "--confirm", 2)
    flips = ids(found["broke"] + found["fixed"])
    assert sorted(changed.calls()[calls:]) == sorted(
        [f"{side}:{name}" for side in "ab" for name in flips] * 2
    )
    confirmed = {row["id"]: row["confirmed"] for row in found["broke"] + found["fixed"]}
    assert confirmed == {"break": False, "wobbly": False, "crash": True, "tagged": True, "fix": True}
    assert [found[key] for key in ("before", "after", "p_value")] == [
        plain[key] for key in ("before", "after", "p_value")
    ]
    assert changed.repo.git("status", "--porcelain") == state
    changed.repo.evalpin("compare", "a", "b", "--confirm", 2, "--max-calls", 12, status=3)


@pytest.mark.parametrize(
    "content",
    [
        b"fix\nworse\n",
        b"\xef\xbb\xbfID\r\nfix\r\n\r\nworse",
        b"# mine\n- fix\n- 'worse'\n",
        b'["fix", "worse"]',
        b"fix; worse",
    ],
)
def test_a_file_of_targets(changed, tmp_path, content):
    project = Project(changed.repo.root)
    (path := tmp_path / "targets").write_bytes(content)
    a, b = (open_run(project, name).record for name in "ab")
    assert targeted_cases(project, a, b, [str(path), "t"]) == {"fix", "worse", "tagged"}
    (table := tmp_path / "targets.csv").write_text("To fix\nWhy;Case\nslow;fix\n")
    assert targeted_cases(project, a, b, [str(table)]) == {"fix"}
    path.write_text("fix\nfxi\n")
    with pytest.raises(EvalpinError, match="targets:2: `fxi` is not the id"):
        targeted_cases(project, a, b, [str(path)])
    with pytest.raises(EvalpinError, match="`nothing` is no group"):
        targeted_cases(project, a, b, ["nothing"])


def test_a_flip_between_runs_with_equal_pins_is_flaky(repo):
    story = Scripted(repo, {"wobbly": {}, "steady": {}, "rewritten": {}})
    story.run("a", {"wobbly": "FP", "rewritten": "FP"})
    story.run("again")
    story.cases({"wobbly": {}, "steady": {}, "rewritten": {"checks": [{"contains": "ok f"}]}})
    story.run("b", {})
    story.run("c", dict.fromkeys(("wobbly", "steady", "rewritten"), "F"))
    found = repo.json("compare", "b", "c")
    assert [row["id"] for row in found["broke"] if row["flaky"]] == ["wobbly"] and len(found["broke"]) == 3
    assert found["real"] is None
    for _ in ("cold", "cached"):
        assert find_flaky(Project(repo.root)) == {"wobbly": Flaky("wobbly", runs=4, mixed=0, flipped=1)}


def test_other_judges_are_refused_before_any_call(repo):
    story = Scripted(repo, {"x": {}})
    story.judge()
    story.agent("a", {})
    story.judge(prompt="Is it kind?\n")
    story.agent("b", {})
    assert "evalpin attribute HEAD~1 HEAD" in repo.evalpin("compare", "HEAD~1", "HEAD", status=2).stderr
    assert not story.log.exists()


def test_other_thresholds_are_refused_and_make_no_case_flaky(project):
    file = project.rows("../scores.jsonl", [{"case": f"c{n}", "score": 0.6} for n in range(4)])
    for name, bar in (("a", 0.5), ("b", 0.7)):
        project.evalpin("record", file, "--name", name, "--threshold", bar)
    assert "different thresholds" in project.evalpin("compare", "a", "b", status=2).stderr
    assert find_flaky(Project(project.root)) == {}


def test_revisions_without_runs_are_run_privately(repo):
    story = Scripted(repo, {"x": {}, "y": {}})
    story.agent("a", {})
    story.agent("b", {"y": "F"})
    assert ids(repo.json("compare", "HEAD~1", "HEAD")["broke"]) == ["y"]
    assert repo.git("status", "--porcelain") == ""


def test_case_text_stays_text(repo):
    text = "<img src=x> | [a](http://x.test) @team"
    story = Scripted(repo, {"::error::x": {"input": "q", "description": text}})
    story.run("a", {})
    story.run("b", {"q": "F"})
    page = (
        MarkdownIt("commonmark")
        .enable("table")
        .render(repo.evalpin("compare", "--format", "markdown").stdout)
    )
    assert "&lt;img src=x&gt; | [a](http" in page and not any(bad in page for bad in ("<img", "<a ", "@team"))
    assert not any(line.lstrip().startswith("::") for line in repo.evalpin("compare").stdout.splitlines())


def record_rows(repo, name, path, cases):
    repo.rows("evals/cases/all/cases.jsonl", [{"id": case, "input": case} for case in sorted(cases)])
    repo.write("agent.txt", name)
    repo.lock_and_commit()
    return repo.json("record", path, "--name", name, "--at", "HEAD", status=None)


def cases_in(path):
    return {json.loads(line)["case"] for line in path.read_bytes().splitlines()}


@pytest.mark.parametrize("one_suite", [True, False])
def test_swebench_pro(repo, real_data, one_suite):
    old, new = (real_data / f"swebench-pro/claude-{v}sonnet-10132025.jsonl" for v in ("4", "45"))
    record_rows(repo, "a", old, cases_in(new if one_suite else old))
    record_rows(repo, "b", new, cases_in(new))
    found = repo.json("compare", "a", "b", status=3 if one_suite else 0)
    assert (found["paired"], len(found["fixed"]), len(found["broke"])) == (562, 59, 47)
    assert (found["before"], found["after"], found["real"]) == (
        approx(0.4270, abs=5e-5),
        approx(0.4484, abs=5e-5),
        False,
    )
    assert sum(map(len, found["unpaired"].values())) == 168


@pytest.mark.parametrize(
    "file, figures",
    [
        (
            "tau-bench/gpt-4o__airline.jsonl",
            {("pass^k", k): v for k, v in zip("1234", (0.42, 0.273, 0.22, 0.2), strict=True)},
        ),
        ("cruxeval/codellama-7b__input.jsonl", {("pass@k", "1"): 0.3595, ("pass@k", "5"): 0.4499}),
    ],
)
def test_published_figures(repo, real_data, file, figures):
    shown = record_rows(repo, "a", real_data / file, cases_in(real_data / file))
    compared = repo.json("compare", "a", "a")
    for (kind, k), published in figures.items():
        assert shown[kind][k] == compared[kind][k]["after"] == approx(published, abs=5e-4)
