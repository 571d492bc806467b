import pytest
from gate_support import GATES, Team, case, step

from evalpin.errors import EvalpinError
from evalpin.files.shipped import shipped
from evalpin.files.yaml_text import parse_yaml
from evalpin.gates.lowering import lowered_gates
from evalpin.gates.stages import find_stage, parse_gates
from evalpin.gates.verify import verify_suite

EXAMPLE = (shipped("evals") / "gates.yml").read_text("utf-8")


def test_the_example_loads_with_its_repeated_lines():
    gates = parse_gates(EXAMPLE)
    golden = gates["pull_request"]["steps"][1]
    assert [(rule["kind"], rule["bar"], rule["line"]) for rule in golden["rules"]] == [
        ("pass_rate", 0.95, 7),
        ("any_critical_case_fails", 0, 8),
    ]
    assert gates["pull_request"]["budget"] == 600
    assert gates["nightly"]["steps"][0]["rules"][0]["k"] == 3
    assert gates["nightly"]["steps"][1]["artifact"] == "evals/reports/changed_cases.md"
    assert find_stage(gates, "release")["require"] == ["nightly_green", "changed_cases_reviewed"]


def test_other_files_still_refuse_a_repeated_key():
    with pytest.raises(EvalpinError, match="x:2: the key `block_if` appears twice"):
        parse_yaml("block_if: a\nblock_if: b\n", "x")


@pytest.mark.parametrize(
    "line",
    ["block_if: pass_rate<0.95", "Block If: Pass Rate < 95 %", 'block-if: ["pass_rate < 95,0%"]'],
)
def test_spellings_of_a_rule(line):
    [rule] = parse_gates(step(line))["pull_request"]["steps"][0]["rules"]
    assert (rule["kind"], rule["level"], rule["bar"]) == ("pass_rate", "block", 0.95)


@pytest.mark.parametrize(
    ("lines", "error"),
    [
        (["block_if: any_failure", "block_if: any_fialure"], ":4: `any_fialure` is not a known rule"),
        (["block_if:", "  - any_failure", "  - nonsense"], ":5: `nonsense` is not a known rule"),
        (["block_if: pass_rate < 95"], ":3: the bar `95` is above 100%"),
        (["block_if: pass_rate > 95%"], ":3: .* below its bar"),
        (["block_if: pass_rate < 0%"], ":3: .* never fire"),
        (["block_if: pass_rate < 9% or any_failure"], ":3: .* is not a rate"),
        (["block_if:"], ":3: `block_if` needs a value"),
        (["block_if: []"], ":3: `block_if` needs a value"),
        (["blocks_if: any_failure"], ":3: `blocks_if` is not a key of a step"),
        (["cases: a", "cases: b"], ":4: the key `cases` appears twice"),
        (["cases: a", "Cases: b"], ":4: the key `cases` appears twice"),
        (["sample: 0"], ":3: `sample` must be a whole number"),
        (["trials: 2", "metric: pass^3"], ":4: `pass\\^3` needs 3 trials"),
        (["checks: [equal]"], ":3: `equal` is not known"),
        (["artifact: ../../agent.md"], ":3: .* not a file under evals/reports/"),
        (["artifact: /etc/x.md"], ":3: .* not a file under evals/reports/"),
        (["artifact: C:\\x.md"], ":3: .* not a file under evals/reports/"),
    ],
)
def test_an_error_has_its_line(lines, error):
    with pytest.raises(EvalpinError, match=f"^evals/gates.yml{error}") as raised:
        parse_gates(step(*lines))
    assert raised.value.hint


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("nightly:\n  block_if: any_failure\n", ":2: `block_if` belongs in a step"),
        ("nightly:\n  budget: 10\n  a: {}\n", ":2: `10` is not a time"),
        ("nightly: {}\n", ":1: stage `nightly` checks nothing"),
        ("- a\n", ":1: the file must be a mapping"),
        ("pr: {a: {}}\non_pull_request: {a: {}}\n", ":2: .* are one stage"),
        ("on_release:\n  require: [nightly_green]\n", ":2: `nightly_green` needs another stage"),
        ("nightly: {a: {}}\non_release:\n  require: [green]\n", ":3: `green` is not known"),
        ("nightly: {a: {}}\non_release:\n  require: changed_cases_reviewed\n", ":3: .* no report to review"),
    ],
)
def test_a_stage_that_means_nothing_is_refused(text, error):
    with pytest.raises(EvalpinError, match=error):
        parse_gates(text)


def test_what_the_suite_lacks_is_an_error_with_its_line_and_costs_no_call(repo):
    team = Team(repo).start(step("block_if: pass_rate < 95%"), [case(0), case(1, tags=["slow"], skip=True)])
    team.run()
    team.calls()
    for lines, error in (
        (["cases: goldn", "block_if: pass_rate < 95%"], ":3: `goldn` is no group"),
        (["warn_if: tone < 90%"], ":3: `tone` is neither a judge"),
        (["judges: [tone]"], ":3: there is no judge `tone`"),
        (["cases: golden", "block_if: any_failure"], ":4: `any_failure` matches no case"),
        (["block_if: any_critical_case_fails"], ":3: `any_critical_case_fails` matches no case"),
        (["cases: slow", "block_if: pass_rate < 95%"], ":4: `pass_rate < 95%` matches no case"),
    ):
        repo.write(GATES, step(*lines))
        [problem] = verify_suite(repo.suite(), hook=True).problems
        assert problem.message.startswith(GATES + error)
        for options in ({}, {"run": "latest"}, {"base": "HEAD"}):
            with pytest.raises(EvalpinError, match=error):
                team.gate(**options)
    repo.evalpin("verify", status=2)
    repo.evalpin("status")
    repo.write(GATES, step("block_if: pass_rate < 95%", "compare_to: last_relase"))
    with pytest.raises(EvalpinError, match=":4: `last_relase` is neither"):
        team.gate()
    assert team.calls() == []


def test_a_remembered_fit_does_not_outlive_the_case_that_showed_it(repo):
    team = Team(repo).start(step("block_if: any_critical_case_fails"))
    assert not verify_suite(repo.suite()).problems
    team.edit_case("c0", critical=None)
    team.commit()
    assert [problem.kind for problem in verify_suite(repo.suite()).problems] == ["bad_gates"]


@pytest.mark.parametrize(
    ("old", "new", "lowered"),
    [
        ("95%", "90%", True),
        ("block_if: pass_rate", "warn_if: pass_rate", True),
        ("    block_if: any_critical_case_fails\n", "", True),
        ("cases: golden", "cases: adversarial", True),
        ("cases: golden", "cases: all", True),
        ("cases: golden", "cases: golden\n    sample: 3", True),
        ("cases: golden", "cases: golden\n    checks: equals", True),
        ("sample: 30", "sample: 3", True),
        ("trials: 5", "trials: 3", True),
        ("cases: golden", "cases: golden\n    trials: 2", True),
        ("cases: golden", "cases: golden\n    trials: 5", False),
        ("trials: 5, ", "", False),
        (", alert: owner", "", True),
        ("last_release", "HEAD", True),
        ("nightly_green, ", "", True),
        ("only_for_flagged_major_changes", "never", True),
        ("on_pull_request", "sometimes", True),
        ("95%", "97%", False),
        ("warn_if", "block_if", False),
        ("golden_cases", "renamed", False),
        ("on_pull_request", "pull-request", False),
        ("sample: 30", "sample: 60", False),
        ("block_if: any_failure", "block_if: [any_failure, any_confirmed_break]\n    checks: all", False),
        ("nightly:", "# A comment\nnightly:\n  budget: 2h", False),
    ],
)
def test_what_lowers_the_gates(old, new, lowered):
    assert old in EXAMPLE
    found = list(lowered_gates(parse_gates(EXAMPLE), parse_gates(EXAMPLE.replace(old, new)), (5, 5)))
    assert bool(found) == lowered
    assert all(not words.endswith(": ") for _, words, _ in found)
