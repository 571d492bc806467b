import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from support import CASES

from evalpin.adopt.promote import promote_cases
from evalpin.adopt.promote_files import case_insertions, insert
from evalpin.adopt.promote_traces import Trace
from evalpin.errors import EvalpinError
from evalpin.suite.case_parser import parse_cases
from evalpin.suite.fields import Fields

TRACE = {"trace_id": "t1", "input": "hi", "output": "wrong", "expectation": "Greets"}
NEW = "- id: t1\n  trace_id: t1\n  input: hi\n  expectation: Greets\n"
FLAT = '{"id": "t1", "trace_id": "t1", "input": "hi", "expectation": "Greets"}'


def indented(text, by):
    return "".join(by + line for line in text.splitlines(keepends=True))


def promote(repo, name, before, trace=TRACE):
    path = f"evals/cases/core/{name}"
    file = repo.write(path, before.encode())
    promote_cases(repo.suite(), [Trace(trace["trace_id"], trace, "trace.json")], path, write=True)
    return file.read_bytes().decode()


# `§` is where the new text goes.
LAYOUTS = [
    ("a.yaml", "§", NEW),
    ("a.yaml", "# Nothing yet.\n§", NEW),
    ("a.yaml", "# Top\n- id: a  # why\n  input: x\n\n# b\n- {id: b, input: y}\n# End\n§", "\n" + NEW),
    ("a.yaml", "- id: a\n  input: x§", "\n" + NEW),
    ("a.yaml", "\ufeff- id: é😀\r\n  input: x\r\n§", NEW.replace("\n", "\r\n")),
    (
        "a.yaml",
        "cases:\n    - id: é😀\n      input: x\n      # own\n§\n# Who\nowner: me\n",
        indented(NEW, "    "),
    ),
    ("a.yaml", "cases:\r\n- id: é\r\n  input: x\r\n§\r\nowner: me\r\n", NEW.replace("\n", "\r\n")),
    ("a.yaml", "cases:  # none\n§owner: me\n", indented(NEW, "  ")),
    ("a.yaml", "-   id: a\n    input: x\n§", NEW.replace("- ", "-   ").replace("\n  ", "\n    ")),
    ("a.yaml", "cases: [§]  # none\n", "{id: t1, trace_id: t1, input: hi, expectation: Greets}"),
    ("a.yaml", "a:\n  input: x\n§", "t1:\n  trace_id: t1\n  input: hi\n  expectation: Greets\n"),
    ("a.yaml", "id: a\ninput: x\n§", "---\nid: t1\ntrace_id: t1\ninput: hi\nexpectation: Greets\n"),
    ("a.yaml", "§- id: a\n  input: |\n    no line end", NEW),
    ("a.yaml", "- &a\n  id: a\n  input: x\n- <<: *a\n  id: b\n§...\n", NEW),
    (
        "a.yaml",
        "- name: a\n  input: x\n  expected: y\n§",
        NEW.replace(" id", " name").replace("expectation", "expected"),
    ),
    ("a.jsonl", '{"id": "a", "input": "x"}§', f"\n{FLAT}\n"),
    ("a.jsonl", '\ufeff{"id":"a","input":"x"}\r\n§', FLAT.replace(" ", "") + "\r\n"),
    ("a.json", '[\n  {"id": "a", "input": "x]"}§\n]\n', f",\n  {FLAT}"),
    ("a.json", '{"cases": [{"id": "a", "input": "x"}§], "v": [1]}', f", {FLAT}"),
    (
        "a.json",
        '[\r\n\t{\r\n\t\t"id": "a",\r\n\t\t"input": "x"\r\n\t}§\r\n]',
        (",\n" + indented(json.dumps(json.loads(FLAT), indent="\t"), "\t")).replace("\n", "\r\n"),
    ),
    ("a.json", "[§]", "\n" + indented(json.dumps(json.loads(FLAT), indent=2), "  ") + "\n"),
    ("a.csv", "\ufeffCases\r\nInput;Trace ID;ID;Notes;Expected\r\nx;;a;;y\r\n§", "hi;t1;t1;;Greets\r\n"),
    ("a.csv", "§", "id,trace_id,input,expectation\nt1,t1,hi,Greets\n"),
]


@pytest.mark.parametrize(("name", "layout", "new"), LAYOUTS)
def test_a_case_joins_a_file_in_its_own_style(repo, name, layout, new):
    assert promote(repo, name, layout.replace("§", "")) == layout.replace("§", new)


AWKWARD = [
    "012",
    "1e3",
    "no",
    "null",
    "~",
    "12:30",
    "a: b",
    "# c",
    "*x",
    "- y",
    " pad ",
    "a\n\n",
    "a\nb\n",
    "<<",
]
TEXT = st.one_of(st.sampled_from(AWKWARD), st.text(st.characters(exclude_categories=["Cs"])))


@settings(max_examples=150)
@given(
    st.recursive(
        TEXT | st.integers() | st.booleans(), lambda v: st.lists(v) | st.dictionaries(TEXT, v), max_leaves=4
    )
)
def test_any_value_reads_back_from_yaml_as_it_was(value):
    before = "cases:\n  - id: a\n    input: x\nowner: me\n"
    way = next(case_insertions(before, before, "a.yaml", Fields({}), [{"id": "b", "input": value}], ["b"]))
    after = insert(before, way)
    assert json.loads(parse_cases(after, "a.yaml", "", {})[1][2]) == {"input": value}
    assert yaml.safe_load(after)["cases"][1]["input"] == value


@pytest.mark.parametrize(
    ("header", "change", "cause"),
    [
        ("id,trace_id,input,expectation", {"input": "=HYPERLINK(1)"}, "as a formula"),
        ("id,trace_id,input,expectation", {"expectation": " @SUM(A1)"}, "as a formula"),
        ("id,trace_id,input,expectation", {"input": {"a": 1}}, "would not read back"),
        ("id,input,expectation", {}, "no column `trace_id`"),
    ],
)
def test_what_a_spreadsheet_cannot_hold_is_refused(repo, header, change, cause):
    with pytest.raises(EvalpinError, match=cause):
        promote(repo, "a.csv", header + "\n", TRACE | change)
    assert repo.read("evals/cases/core/a.csv") == header + "\n"


def test_the_field_mapping_is_followed(repo):
    repo.write("evals/evalpin.toml", '[cases]\nid = "qid"\ninput = "vars.question"\n')
    after = promote(repo, "a.jsonl", '{"qid": "a", "vars": {"question": "x"}}\n')
    assert json.loads(after.splitlines()[1]) == {
        "qid": "t1",
        "trace_id": "t1",
        "vars": {"question": "hi"},
        "expectation": "Greets",
    }


def test_a_trace_becomes_a_golden_case_once(project):
    project.write("t.json", json.dumps({"id": "tr_9", "messages": [{"role": "user", "content": "q0"}]}))
    assert "right answer" in project.evalpin("promote", "t.json", status=2).stderr
    words = "promote", "t.json", "--check", "equals: Q0", "--id", "012", "--tag", "loud"
    assert 'id: "012"' in project.evalpin(*words, "--dry-run").stdout
    assert not (project.root / "evals/cases/golden").exists()
    assert "Case `c0` has the same input" in project.evalpin(*words).stdout
    again = project.json(*words, "--to", CASES)
    assert again["added"] == []
    assert again["already"] == [{"trace_id": "tr_9", "id": "012", "path": "evals/cases/golden/promoted.yaml"}]
    project.evalpin("lock")
    assert project.json("run")["outcomes"]["012"] == ["pass"]


def test_one_bad_trace_adds_none(project):
    good = {"trace_id": "t1", "input": "x", "checks": [{"contains": "X"}]}
    project.rows("t.jsonl", [good, good | {"trace_id": "t2", "id": "c1"}])
    before = project.read(CASES)
    assert (
        "t.jsonl:2: case id `c1` is already used"
        in project.evalpin("promote", "t.jsonl", "--to", CASES, status=2).stderr
    )
    assert project.read(CASES) == before


@pytest.mark.parametrize(
    ("path", "cause"),
    [("../a.yaml", "no case file"), ("agent.py", "no case file"), ("evals/cases/old/a.yaml", "git ignores")],
)
def test_a_file_outside_the_suite_is_refused(repo, path, cause):
    repo.write(".gitignore", "old/\n")
    with pytest.raises(EvalpinError, match=cause):
        promote_cases(repo.suite(), [Trace("t1", TRACE, "t.json")], path, write=True)


def test_a_trace_becomes_a_label(project):
    project.judge("tone", "def grade(row):\n    return True\n", prompt="Is it kind?")
    old = b'{"id": "a", "input": "x", "output": "y", "label": "pass"}\r\n'
    file = project.write("evals/judges/tone/calibration.jsonl", old)
    said = [("user", "hi"), ("assistant", "Hello"), ("user", "bye"), ("assistant", "Go away")]
    project.rows("t.jsonl", [{"traceId": "t1", "messages": [{"role": r, "content": c} for r, c in said]}])
    words = "promote", "t.jsonl", "--judge", "tone", "--label"
    project.evalpin(*words, "fail")
    after = file.read_bytes()
    assert after.startswith(old) and after.endswith(b"}\r\n")
    row = json.loads(after[len(old) :])
    assert (row["trace_id"], row["turns"], row["output"], row["label"]) == (
        "t1",
        ["hi", "bye"],
        "Go away",
        False,
    )
    assert "already there" in project.evalpin(*words, "fail").stdout
    assert "its label says fail" in project.evalpin(*words, "pass", status=2).stderr
    assert file.read_bytes() == after


@pytest.mark.parametrize(
    "name",
    [
        "agentv_anchors.yaml",
        "evalview_one_case.yaml",
        "inspect_theory_of_mind.jsonl",
        "pydantic_time_range_v1.yaml",
    ],
)
def test_real_case_files_only_grow(repo, real_data, name):
    before = (real_data / "case-files" / name).read_bytes().decode()
    after = promote(repo, name, before)
    shared = next((at for at, char in enumerate(before) if char != after[at]), len(before))
    assert after.endswith(before[shared:]) and repo.suite().cases["t1"].given == {"input": "hi"}


def test_a_case_keeps_its_fixtures_and_its_known_failure(project):
    more = {"fixtures": ["a.txt"], "known_failure": {"reason": "open bug", "until": "2099-01-01"}}
    project.write("evals/fixtures/a.txt", "x")
    text = promote(project, "a.jsonl", "", TRACE | more | {"checks": [{"contains": "H"}]})
    assert json.loads(text).items() >= more.items()
