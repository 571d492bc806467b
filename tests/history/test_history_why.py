import json

import pytest
from support import CASES

from evalpin.analysis.origin import find_origin, trace_link
from evalpin.analysis.origin_files import narrowed
from evalpin.git.project import Project

FILE = "evals/cases/core/a.yaml"
TWO = "- id: a\n  input: first\n  x: 1\n\n\n\n\n  expectation: fine\n- id: b\n  input: second\n"


def story(repo, name="a"):
    events = find_origin(Project(repo.root), name, 5).events
    return [(e.kind, e.commit and e.commit.subject, *(f.field for f in e.fields)) for e in events]


@pytest.fixture
def two(repo):
    repo.write(FILE, TWO)
    repo.commit("Add")
    return repo


def test_edits_are_followed_across_moves_formats_and_renames(two):
    two.replace(FILE, "second", "2nd")
    two.commit("Edit the other")
    two.write(FILE, ("# Note\n" + TWO.replace("first", "'first'")).replace("\n", "\r\n").encode())
    two.commit("Reformat")
    two.replace(FILE, "fine", "good")
    two.commit("Sharpen")
    two.write(FILE, "- id: b\n  input: second\n")
    case = {"id": "a", "input": "first", "x": 1, "expectation": "good"}
    two.rows("evals/cases/more/z.jsonl", [case])
    two.commit("Move")
    two.rows("evals/cases/more/z.jsonl", [case | {"id": "z"}])
    two.commit("Rename")
    two.rows("evals/cases/more/z.jsonl", [case | {"id": "z", "tags": ["t"]}])
    assert story(two, "z") == [
        ("added", "Add"),
        ("edited", "Sharpen", "expectation"),
        ("moved", "Move"),
        ("renamed", "Rename"),
        ("edited", None, "tags"),
    ]


def test_a_clean_merge_is_no_edit_and_a_changed_one_is(two):
    two.git("switch", "-c", "side")
    two.replace(FILE, "fine", "good")
    two.commit("On the side")
    two.git("switch", "main")
    two.replace(FILE, "first", "1st")
    two.commit("On main")
    two.git("merge", "side", "-m", "Merge")
    clean = {("added", "Add"), ("edited", "On the side", "expectation"), ("edited", "On main", "input")}
    assert sorted(story(two)) == sorted(clean)
    two.replace(FILE, "x: 1", "x: 2")
    two.git("commit", "--amend", "-am", "Merge")
    assert sorted(story(two)) == sorted(clean | {("edited", "Merge", "x")})


def test_a_case_from_a_branch_was_added_there(two):
    two.git("switch", "-c", "side")
    two.write(FILE, TWO + "- id: c\n  input: third\n")
    two.commit("Add c")
    two.git("switch", "main")
    two.git("merge", "--no-ff", "side", "-m", "Merge")
    assert story(two, "c") == [("added", "Add c")]


def test_a_removed_case_keeps_its_history(two):
    two.write(FILE, "- id: b\n  input: second\n")
    assert story(two) == [("added", "Add"), ("removed", None)]
    two.commit("Drop")
    assert story(two) == [("added", "Add"), ("removed", "Drop")]
    two.write(FILE, TWO)
    two.commit("Restore")
    assert story(two) == [("added", "Add"), ("removed", "Drop"), ("added", "Restore")]


def test_history_reaches_back_before_evalpin(repo):
    repo.write("data/q.csv", "qid,question\n7,Why?\n")
    repo.write("other/q.csv", "qid,question\n8,Unrelated\n")
    repo.commit("Collect")
    repo.write("data/q.csv", "qid,question\n7,Why not?\n")
    repo.commit("Reword")
    repo.write("evals/evalpin.toml", '[cases]\npaths = ["data/"]\nid = "qid"\ninput = "question"\n')
    assert story(repo, "7") == [("added", "Collect"), ("edited", "Reword", "input")]
    repo.commit("Adopt")
    repo.git("rm", "-r", "data", "other", "evals/evalpin.toml")
    repo.rows(CASES, [{"id": "7", "input": "Why not?"}, {"id": "8", "input": "New"}])
    repo.commit("Convert")
    assert story(repo, "7") == [("added", "Collect"), ("edited", "Reword", "input"), ("moved", "Convert")]
    assert story(repo, "8") == [("added", "Convert")]


def test_a_commit_that_broke_the_file_did_not_remove_the_case(two):
    two.replace(FILE, "input: first", "input: [first")
    two.commit("Break")
    two.write(FILE, TWO)
    two.commit("Mend")
    assert story(two) == [("added", "Add"), ("unreadable", "Break")]


def test_an_edited_fixture_is_an_edit(repo):
    repo.write(FILE, "- id: a\n  input: x\n  fixtures: [o.json]\n- id: b\n  input: y\n")
    for subject, content in (("Add", b"1\n"), ("Line ends", b"1\r\n"), ("Raise", b"2\n")):
        repo.write("evals/cases/core/fixtures/o.json", content)
        repo.commit(subject)
    assert story(repo) == [("added", "Add"), ("edited", "Raise", "fixture o.json")]
    assert story(repo, "b") == [("added", "Add")]


def test_an_edit_through_an_anchor_is_seen(repo):
    repo.write(FILE, "- id: base\n  input: &q one\n- id: a\n  input: *q\n")
    repo.commit("Add")
    repo.replace(FILE, "one", "two")
    repo.commit("Edit")
    assert story(repo) == [("added", "Add"), ("edited", "Edit", "input")]


def test_only_a_plain_list_is_narrowed():
    assert (
        narrowed("cases:\n  - id: a1\n  - id: a\n    x: 1\n  - id: b\n", "f.yml", "a")
        == "cases:\n  - id: a\n    x: 1\n"
    )
    assert narrowed("cases:\n  - id: a\n  - id: b\nowner: me\n", "f.yml", "a") is None
    assert narrowed("id: a\nchecks:\n  - contains: x\n", "f.yml", "a") is None


def test_a_shallow_clone_does_not_pass_for_the_origin(two, tmp_path):
    two.commit("Later")
    clone = two.clone(tmp_path / "clone", "--depth", "1")
    assert "git fetch --unshallow" in clone.evalpin("why", "a", status=3).stdout
    assert clone.json("why", "a", status=3)["added"] is None
    clone.git("fetch", "--unshallow")
    assert clone.json("why", "a")["added"]["subject"] == "Add"


def test_the_trace_is_a_link_and_runs_are_listed(project):
    project.replace(CASES, '"id": "c0"', '"id": "c0", "trace_id": "t/1"')
    project.agent(
        "def respond(text):\n    return text.upper()\n",
        '[cases]\ntrace_url = "https://example.com/{trace_id}"',
    )
    project.lock_and_commit()
    project.evalpin("run")
    project.replace("agent.py", "upper", "lower")
    project.evalpin("run")
    result = project.json("why", "c0")
    assert result["trace_url"] == "https://example.com/t%2F1"
    assert [(run["outcomes"], run["changed"]) for run in result["runs"]] == [
        (["pass"], []),
        (["fail"], ["agent"]),
    ]
    assert "there is no case `c9`" in project.evalpin("why", "c9", status=2).stderr
    assert trace_link("https://example.com/t/", "a b") == "https://example.com/t/a%20b"


@pytest.mark.parametrize(("name", "field"), [("tau2-airline", "id"), ("mongodb-conversations", "name")])
def test_real_histories(repo, real_data, name, field):
    folder = real_data / "suite-history" / name
    steps = [json.loads(line) for line in (folder / "history.jsonl").read_text("utf-8").splitlines()]
    repo.write("evals/evalpin.toml", f'[cases]\nid = "{field}"\n')
    expected = {}
    for number, step in enumerate(step for step in steps if step.get("file")):
        file = folder / step["file"]
        repo.write(f"evals/cases/core/cases{file.suffix}", file.read_bytes())
        repo.commit(str(number))
        for case in step["changed_ids"] or ():
            expected.setdefault(case, []).append(str(number))
    present = [case for case in sorted(expected) if case in repo.suite().cases][:4]
    assert present
    for case in present:
        assert [event[1] for event in story(repo, case) if event[0] == "edited"] == expected[case]


def test_a_project_in_a_folder_is_followed_when_the_folder_moves(two):
    (two.root / "bots/refund").mkdir(parents=True)
    two.git("mv", "evals", "bots/refund")
    two.commit("Nest")
    two.replace(f"bots/refund/{FILE}", "first", "1st")
    two.commit("Edit")
    inner = type(two)(two.root / "bots/refund")
    assert story(inner) == [("added", "Add"), ("moved", "Nest"), ("edited", "Edit", "input")]


def test_a_case_without_an_id_is_known_by_its_input(repo):
    for subject, expectation in (("Add", "one"), ("Edit", "two")):
        repo.write(FILE, f"- input: Where is my order?\n  expectation: {expectation}\n- input: Other\n")
        repo.commit(subject)
    assert story(repo, next(iter(repo.suite().cases))) == [
        ("added", "Add"),
        ("edited", "Edit", "expectation"),
    ]
