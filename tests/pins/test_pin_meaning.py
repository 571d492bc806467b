"""Pins follow meaning, not bytes."""

import copy
import json
import os
import random
import re

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from support import CASES

from evalpin.files.json_text import canonical
from evalpin.pins.agent import AgentCode, agent_pin
from evalpin.pins.indexer import index_cases
from evalpin.suite.case_parser import parse_cases

text = st.one_of(
    st.text(
        st.characters(exclude_categories=["Cs", "Cc", "Cn", "Zl", "Zp"], exclude_characters="\ufeff"),
        max_size=12,
    ),
    st.sampled_from(
        ["no", "012", "12:30", "null", "~", "a: b", "# x", "two\nlines\n", " pad ", "2024-01-02", "<<"]
    ),
)
values = st.recursive(
    st.one_of(text, st.integers(), st.booleans(), st.floats(allow_nan=False, allow_infinity=False)),
    lambda inner: st.lists(inner | st.none(), max_size=3) | st.dictionaries(text, inner, max_size=3),
    max_leaves=6,
)
words = st.text("abcxyz", min_size=1, max_size=5)
one_case = st.fixed_dictionaries(
    {"input": values},
    optional={
        "expectation": values,
        "tags": st.lists(words, min_size=1, max_size=3),
        "critical": st.just(True),
        "trace_id": words,
        "description": text,
        "checks": st.lists(st.fixed_dictionaries({"contains": words}), min_size=1, max_size=2),
        "custom": values,
    },
)
suites = st.lists(one_case, min_size=1, max_size=4).map(
    lambda cases: [{"id": f"0{n}", **case} for n, case in enumerate(cases)]
)


class Dumper(yaml.SafeDumper):
    """Quotes what YAML 1.2 reads as a number, as well as what PyYAML does."""


Dumper.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^-?\d+(\.\d+)?[eE][-+]?\d+$"), list("-0123456789")
)


def shuffled(value, rng):
    if isinstance(value, dict):
        return {key: shuffled(value[key], rng) for key in rng.sample(list(value), len(value))}
    return [shuffled(item, rng) for item in value] if isinstance(value, list) else value


def spellings(cases, rng):
    cases = shuffled(rng.sample(cases, len(cases)), rng)
    yield "a.json", json.dumps(cases, indent=2)
    yield "a.json", json.dumps({"cases": cases}, ensure_ascii=False)
    yield "a.jsonl", "\n\n".join(json.dumps(case) for case in cases)
    for flow in (False, True):
        yield (
            "a.yaml",
            "# a comment\n"
            + yaml.dump(cases, Dumper=Dumper, sort_keys=False, default_flow_style=flow, allow_unicode=flow),
        )
    yield "a.yml", yaml.dump_all(cases, Dumper=Dumper, sort_keys=False, width=20)


def digest_of(path, content):
    return index_cases(parse_cases(content, path, "golden", {}))[1]


@settings(max_examples=120)
@given(suites, st.integers())
def test_reformatting_moves_no_pin(cases, seed):
    assert len({digest_of(*spelling) for spelling in spellings(cases, random.Random(seed))}) == 1


@settings(max_examples=200)
@given(suites, one_case, st.data())
def test_any_edit_moves_the_pin_and_only_its_own_digest(cases, other, data):
    field = data.draw(st.sampled_from(sorted(cases[0].keys() - {"id"} | other.keys())))
    edited = copy.deepcopy(cases)
    edited[0].pop(field, None)
    edited[0] |= {field: other[field]} if field in other else {}
    old, new = (index_cases(parse_cases(json.dumps(each), "a.json", "g", {})) for each in (cases, edited))
    same = json.dumps(cases, sort_keys=True) == json.dumps(edited, sort_keys=True)
    assert (old[1] == new[1]) == same
    moved = [old[0][0][at : at + 32] != new[0][0][at : at + 32] for at in (3, 35, 67)]
    part = 0 if field == "input" else 1 if field in ("expectation", "checks", "custom") else 2
    assert moved == [not same and at == part for at in range(3)]


@pytest.fixture
def whole(repo):
    repo.write(
        "evals/cases/golden/a.yaml",
        """\
        - id: 012
          trace_id: tr_1
          critical: true
          tags: [escalation]
          input: {text: "Théière ☕", amount: 340.5, big: 1e22, n: 7, ok: no}
          expectation: Escalates.
          fixtures: [orders/1.json]
          checks:
            - calls_tool: {name: escalate}
            - contains: 1.50
        - trace_id: tr_2
          turns: [hello, bye]
          custom: [null, true]
        """,
    )
    repo.write("evals/cases/golden/fixtures/orders/1.json", '{"total": 340}\n')
    repo.write("evals/cases/golden/fixtures/policy.txt", "Be kind.\n")
    repo.write("evals/rubrics/reply.md", "---\nowner: support\n---\nBe polite.\n")
    repo.judge("tone", "def grade(item):\n    return True\n", "Grade {{output}}\n", 'rubrics = ["reply"]\n')
    repo.agent("def respond(text):\n    return text\n", 'env = ["EVALPIN_TEST_MODEL"]\n')
    return repo


def pins(repo):
    suite = repo.suite()
    return suite.pins | {"agent": agent_pin(AgentCode(suite).parts())}


def test_known_digests_never_change(whole, monkeypatch):
    monkeypatch.setenv("EVALPIN_TEST_MODEL", "small")
    assert pins(whole) == FROZEN_PINS
    assert {name: list(case.digests) for name, case in whole.suite().cases.items()} == FROZEN_CASES


def test_a_windows_checkout_has_the_same_pins(whole):
    before = pins(whole)
    for file in [*whole.root.glob("evals/**/*.*"), whole.root / "agent.py"]:
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert pins(whole) == before


@pytest.mark.parametrize(
    ("path", "old", "new", "moved"),
    [
        ("evals/cases/golden/a.yaml", "012", "12", {"cases"}),
        ("evals/cases/golden/a.yaml", "1.50", "1.5", {"cases"}),
        ("evals/cases/golden/a.yaml", "012", '"012"  # quoted', set()),
        ("evals/cases/golden/fixtures/orders/1.json", "340", "341", {"cases"}),
        ("evals/cases/golden/fixtures/policy.txt", "kind", "firm", {"cases"}),
        ("evals/rubrics/reply.md", "polite", "brief", {"rubrics"}),
        ("evals/rubrics/reply.md", "support", "legal", set()),
        ("evals/judges/tone/prompt.md", "Grade", "Rate", {"judges"}),
        ("evals/judges/tone/grade.py", "True", "False", {"judges"}),
        ("evals/judges/tone/judge.toml", '["reply"]', "[]", {"judges"}),
        ("evals/judges/tone/judge.toml", '["reply"]', "['reply'] # ok\n[calibration]\nmin_tpr = 0.9", set()),
        ("agent.py", "return text", "return text * 2", {"agent"}),
        ("evals/evalpin.toml", "agent:respond", "agent:other", {"agent"}),
        ("evals/evalpin.toml", "[agent]", '[agent]\nversion = "2"', set()),
    ],
)
def test_an_edit_moves_exactly_its_own_pin(whole, path, old, new, moved):
    before = pins(whole)
    whole.replace(path, old, new)
    assert {part for part, pin in pins(whole).items() if pin != before[part]} - {"suite"} == moved


def test_a_listed_fixture_is_one_cases_and_an_unlisted_one_the_groups(whole):
    def inputs():
        return [case.digests.input for case in whole.suite().cases.values()]

    first = inputs()
    whole.replace("evals/cases/golden/fixtures/orders/1.json", "340", "1")
    second = inputs()
    whole.replace("evals/cases/golden/fixtures/policy.txt", "kind", "firm")
    assert [a != b for a, b in zip(first, second, strict=True)] == [True, False]
    assert [a != b for a, b in zip(second, inputs(), strict=True)] == [True, True]


def test_a_case_may_move_within_its_group_but_not_between_groups(project):
    before = pins(project)
    first, *rest = project.read(CASES).splitlines(keepends=True)
    project.write(CASES, "".join(rest))
    moved = project.write("evals/cases/core/deeper/other.json", first)
    assert pins(project) == before
    project.evalpin("verify")
    moved.unlink()
    project.write("evals/cases/extra/other.json", first)
    assert pins(project)["cases"] != before["cases"]


def test_the_default_agent_pin_leaves_out_suite_docs_ci_and_ignored_files(project):
    project.write("evals/evalpin.toml", '[agent]\ncall = "agent:respond"\n')
    project.write(".gitignore", ".env\n")
    before = pins(project)["agent"]
    for path in (
        "README.md",
        "CHANGELOG.md",
        ".github/workflows/ci.yml",
        ".env",
        "evals/runs/x.json",
        "__pycache__/a.pyc",
    ):
        project.write(path, "x")
    project.replace(CASES, "q0", "q9")
    assert pins(project)["agent"] == before
    project.write("prompts/README.md", "The agent may read this.")
    assert pins(project)["agent"] != before


def test_an_edit_that_keeps_size_and_time_is_seen(project):
    file = project.root / CASES
    before, times = pins(project), file.stat()
    project.replace(CASES, "q0", "q9")
    os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert pins(project)["cases"] != before["cases"]


@pytest.mark.parametrize("damage", ["flip", "truncate", "garbage", "delete"])
def test_a_damaged_cache_changes_no_answer(project, damage):
    project.replace(CASES, "q1", "other")
    before = project.json("verify", status=1)
    rng = random.Random(1)
    caches = list((project.root / ".git/evalpin/cache").iterdir())
    assert caches
    for file in caches:
        data = bytearray(file.read_bytes())
        pin = before["pins"]["cases"].encode()
        damaged = {
            "flip": data.replace(pin, pin[::-1]),
            "truncate": data[: len(data) // 2],
            "garbage": rng.randbytes(9000),
        }
        file.unlink() if damage == "delete" else file.write_bytes(damaged[damage])
    assert project.json("verify", status=1) == before


# Stored locks and records hold such values. If this fails, the code is wrong, not the values.
FROZEN_PINS = {
    "cases": "9d1b18ec5feb1c4493211d363e7dcfe41040c7faa8eac2dd4e6a5722ff6f6e93",
    "judges": "12b59147574d1ea7a110a4a6ee4e29333eff4cbe2b299625492c3ada0e067254",
    "rubrics": "6eb599a0c888da6febc144251097d0199f779069499d0852290c0874d5e7c909",
    "suite": "91783f750b3abe52c3bd246638dc375898383b3a86e98a103b85076930bb061b",
    "agent": "ad47b3340e4d6f91f0d6dbf4132a078204bc2b99205a54cce57cf46fcb716830",
}
FROZEN_CASES = {
    "012": [
        "693d75892034100b18209b31f978869d",
        "e54c297824ce9668a9f4a46fae7885f6",
        "74c5399b0fd46032af8de56d0176fe28",
    ],
    "ab6a00ba93e1": [
        "8b2388e96b88c7b43fb7422f76d65cc3",
        "c05b0e875c64f6191cc11901a71f721e",
        "c08d5d72bfafd711bfa0203cf65fb7fe",
    ],
}


@given(values)
def test_the_canonical_form_is_the_standard_librarys_json(value):
    assert canonical(value) == json.dumps(value, sort_keys=True, ensure_ascii=False, separators=(",", ":"))
