"""Case files as people write them."""

import json

import pytest

from evalpin.errors import EvalpinError
from evalpin.suite.case_parser import parse_cases

PLAIN = '{"id": "a", "input": "one", "tags": ["x"]}\n{"id": "012", "input": "two", "tags": ["x"]}\n'
SAME = {
    "list.yaml": "- {id: a, input: one, tags: [x]}\n- {id: 012, input: two, tags: x}\n",
    "key.yml": "cases:\n- {name: a, input: one, tags: [x]}\n- {name: 012, inputs: two, tags: [x]}\n",
    "mapping.yaml": "a: {input: one, tags: [x]}\n012: {input: two, tags: [x]}\n",
    "keyed.yaml": "tests:\n  a: {input: one, tags: [x]}\n  012: {input: two, tags: [x]}\n",
    "documents.yaml": "---\nid: a\ninput: one\ntags: [x]\n---\nid: 012\ninput: two\ntags: [x]\n---\n",
    "merged.yaml": "- &first {id: a, input: one, tags: [x]}\n- {<<: *first, id: 012, input: two}\n",
    "lines.json": PLAIN,
    "list.json": json.dumps([json.loads(line) for line in PLAIN.splitlines()], indent=1),
    "list.jsonl": json.dumps([json.loads(line) for line in PLAIN.splitlines()]),
    "sheet.CSV": "\ufeffOur cases;;\r\nID;Input;Tags\r\na;one;x\r\n;;\r\n012;two;x\r\n",
}


def suite(repo, name, text, settings=""):
    repo.write(f"evals/cases/{name}", text.encode())
    repo.write("evals/evalpin.toml", f"[cases]\n{settings}\n")
    return repo.suite()


@pytest.mark.parametrize("name", SAME)
def test_every_shape_gives_one_pin(repo, name):
    pins = suite(repo, "plain.jsonl", PLAIN).pins
    (repo.root / "evals/cases/plain.jsonl").unlink()
    written = suite(repo, name, SAME[name])
    assert list(written.cases) == ["a", "012"]
    assert written.pins == pins


def test_what_stands_beside_the_list_is_pinned(repo):
    first, second = (suite(repo, "a.yaml", f"model: {m}\ncases: [{{input: x}}]\n").pins for m in "ab")
    assert first != second


def test_integer_ids_are_text_and_a_case_without_one_keeps_its_own(repo):
    rows = ['{"id": 7, "input": "a"}', '{"input": "b"}', '{"input": "c"}']
    forwards, backwards = (suite(repo, "a.jsonl", "\n".join(each)).cases for each in (rows, rows[::-1]))
    assert next(iter(forwards)) == "7"
    assert {n: c.given for n, c in forwards.items()} == {n: c.given for n, c in backwards.items()}


def test_fields_are_mapped_by_name_and_by_path(repo):
    text = '{"qid": 1, "question": "Why?", "meta": {"vital": "YES", "by": "x"}}'
    case = suite(repo, "a.json", text, 'id = "qid"\ninput = "question"\ncritical = "meta.vital"').cases["1"]
    assert (case.given, case.notes) == ({"input": "Why?"}, {"critical": True})
    assert case.grading == {"other": {"meta": {"by": "x"}}}


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.yaml", "easy: [{input: a}]\nhard: [{input: b}]\n", 'list = "KEY"'),
        ("a.yaml", "cases: [{input: a}]\nmore: [{input: b}]\n", 'list = "KEY"'),
        ("a.yaml", "- {id: a, input: x}\n- {id: a, input: y}\n", "a.yaml:2: case id `a` is already used"),
        ("a.yaml", "- id: a\n  input: x\n  critcal: true\n", "a.yaml:3: `critcal` looks like"),
        ("a.yaml", "- {id: a, input: x, critical: perhaps}\n", "neither true nor false"),
        ("a.yaml", "- {id: a, input: x, fixtures: [../../../secret]}\n", "outside fixtures/"),
        ("a.csv", "text,label\nhi,x\n", 'input = "FIELD"'),
        ("a.json", '[{"input": [' + "[]," * 3_000_000 + "[]]}]", "over 5,000,000"),
        ("a.xlsx", "PK", "not read from this kind of file"),
        ("a.yaml", "- input: " + "[" * 200 + "]" * 200, "nest more than 100"),
        ("a.json", '{"input": ' + "[" * 5000 + "]" * 5000 + "}", "recursion limit"),
        (
            "a.yaml",
            "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)),
            "aliases expand past",
        ),
    ],
    ids=range(12),
)
def test_what_is_unclear_or_too_much_is_refused(repo, name, text, words):
    with pytest.raises(EvalpinError) as raised:
        _ = suite(repo, name, text).pins
    assert words in f"{raised.value} {raised.value.hint}"


def test_a_file_holds_250_000_cases_and_no_more():
    rows = [f'{{"id": {number}, "input": "q"}}\n' for number in range(250_001)]
    cases = parse_cases("".join(rows[:-1]), "a.jsonl", "", {})
    assert [case[0] for case in cases] == list(map(str, range(250_000)))
    with pytest.raises(EvalpinError, match="over 250,000 cases"):
        parse_cases("".join(rows), "a.jsonl", "", {})


def test_text_beside_a_list_cannot_multiply_past_the_limit(repo):
    text = json.dumps({"context": "x" * (8 << 20), "cases": [{"input": n} for n in range(1000)]})
    with pytest.raises(EvalpinError, match="beside"):
        _ = suite(repo, "a.json", text).pins


def test_cases_judges_and_rubrics_stay_where_they_are(repo):
    repo.write("qa/smoke/a.yaml", "- {id: a, input: x, trace_id: t}\n")
    repo.write("qa/b.jsonl", '{"id": "b", "input": "y"}\n')
    repo.write("docs/style.md", "Be kind.\n")
    repo.write("prompts/tone.txt", "Grade {{ anything }}.\n")
    repo.write("agent.py", "")
    repo.write(
        "evals/evalpin.toml",
        """
        [cases.paths]
        golden = ['qa\\smoke']
        rest = ["./qa/*.jsonl"]
        [rubrics]
        style = "docs/style.md"
        [judges.tone]
        prompt = "prompts/tone.txt"
        rubrics = ["style"]
        """,
    )
    before = repo.suite()
    assert {name: case.notes["group"] for name, case in before.cases.items()} == {"a": "golden", "b": "rest"}
    for path, part in (("docs/style.md", "rubrics"), ("prompts/tone.txt", "judges")):
        pins = repo.suite().pins
        repo.write(path, "Other words.\n")
        assert {name for name, pin in repo.suite().pins.items() if pin != pins[name]} == {"suite", part}


def test_a_wide_path_takes_none_of_evalpins_own_files(repo):
    repo.write("evals/mine.yaml", "- {id: a, input: x}\n")
    repo.write("evals/gates.yml", "nightly: {all: {trials: 2}}\n")
    repo.write("evals/runs/2026-01-01-run-00000000.json", '{"format": 1}')
    repo.write("evals/evalpin.toml", '[cases]\npaths = ["evals"]\n[judges.j]\npaths = ["evals"]\n')
    assert list(repo.suite().cases) == ["a"]
    pins = repo.suite().pins
    for path in ("pins.lock", "reports/a.md", "signoffs/a.json", "judges/j/calibration.lock"):
        repo.write(f"evals/{path}", "x")
    assert repo.suite().pins == pins


@pytest.mark.parametrize(
    "path", ["../outside.yaml", "/etc/hosts", "C:/x.yaml", ".git/config", "link.yaml", "up/outside.yaml"]
)
def test_no_setting_reads_outside_the_project(repo, path):
    (repo.root.parent / "outside.yaml").write_text("- {id: secret, input: x}\n")
    (repo.root / "link.yaml").symlink_to(repo.root.parent / "outside.yaml")
    (repo.root / "up").symlink_to(repo.root.parent)
    repo.write("evals/evalpin.toml", f'[cases]\npaths = ["{path}"]\n')
    with pytest.raises(EvalpinError):
        _ = repo.suite().cases


def test_diff_shows_renames_and_says_a_common_change_once(repo):
    rows = [{"id": name, "input": name, "level": 1} for name in "abcd"]
    repo.rows("evals/cases/a.jsonl", rows)
    repo.commit()
    repo.rows("evals/cases/a.jsonl", [*(row | {"level": 2} for row in rows[:3]), rows[3] | {"id": "z"}])
    shown = repo.evalpin("diff").stdout
    assert "renamed d → z" in shown
    assert shown.count("level") == 1
    assert repo.json("diff")["cases"]["edited"] == ["a", "b", "c"]
