"""Random changes to agent, rubric, judges and cases, against a brute-force model of the same world."""

import copy
import random
import shutil
from fractions import Fraction

import pytest

from evalpin.analysis.attribution import attribute, count_calls
from evalpin.analysis.effects import Stages, split_move
from evalpin.analysis.launch import launch
from evalpin.runner.bench import Controls
from evalpin.runner.plan import Plan
from evalpin.runs.scores import Graded

TRIALS = 3
PARTS = ("agent", "rubrics", "judges", "cases")
AGENT = "def respond(n, context):\n    return str((n * {0} + context['trial'] * (n % 3 == 0) + {1}) % 10)\n"
JUDGE = """\
def grade(item):
    strictness = int(item["prompt"].split()[0])
    return (int(item["output"]) + item["expectation"] + int(item["rubric"] or 0)) % 10 >= strictness
"""


def random_case(rng, judges):
    listed = rng.choice([None, None, rng.sample(sorted(judges), 1)])
    return {
        "input": rng.randrange(40),
        "expectation": rng.randrange(10),
        "banned": str(rng.randrange(10)),
        "judges": listed,
    }


def random_world(rng):
    judges = {"a": (rng.randrange(1, 5), True), "b": (rng.randrange(1, 5), False)}
    cases = {f"c{n}": random_case(rng, judges) for n in range(8)}
    return {"agent": (rng.randrange(1, 9), 0), "rubrics": rng.randrange(5), "judges": judges, "cases": cases}


def planted(world, parts, rng):
    world = copy.deepcopy(world)
    if "agent" in parts:
        world["agent"] = (world["agent"][0], rng.randrange(1, 9))
    if "rubrics" in parts:
        world["rubrics"] += rng.randrange(1, 5)
    if "judges" in parts:
        name = rng.choice("abc")
        strictness, reads = world["judges"].get(name, (0, True))
        world["judges"][name] = (strictness + rng.randrange(1, 4), reads)
    if "cases" in parts:
        cases = world["cases"]
        for name in rng.sample(sorted(cases), 3):
            change = rng.choice(["input", "expectation", "banned", "remove", "add"])
            if change == "remove":
                del cases[name]
            elif change == "add":
                cases[name + "x"] = random_case(rng, world["judges"])
            else:
                cases[name][change] += "1" if change == "banned" else 1
    return world


def write(repo, world):
    shutil.rmtree(repo.root / "evals/judges", ignore_errors=True)
    repo.agent(AGENT.format(*world["agent"]))
    repo.write("evals/rubrics/r.md", str(world["rubrics"]))
    for name, (strictness, reads) in world["judges"].items():
        repo.judge(name, JUDGE, f"{strictness} {name} {{{{output}}}}", 'rubrics = ["r"]' * reads)
    rows = [
        {"id": name, "checks": [{"not_contains": case["banned"]}]}
        | {key: case[key] for key in ("input", "expectation", "judges")}
        for name, case in world["cases"].items()
    ]
    repo.rows("evals/cases/core/cases.jsonl", rows)


def brute_force(world):
    def passed(case, trial):
        n = case["input"]
        output = (n * world["agent"][0] + trial * (n % 3 == 0) + world["agent"][1]) % 10
        judges = [world["judges"][name] for name in case["judges"] or world["judges"]]
        verdicts = [
            (output + case["expectation"] + world["rubrics"] * reads) % 10 >= bar for bar, reads in judges
        ]
        return all(verdicts) and case["banned"] not in str(output)

    return {
        name: Fraction(sum(passed(case, t) for t in range(TRIALS)), TRIALS)
        for name, case in world["cases"].items()
    }


def mean(rates):
    return sum(rates.values()) / len(rates)


def check(repo, old, new, keep_outputs=True, commit=True):
    runs = []
    for world in (old, new):
        write(repo, world)
        if commit:
            repo.commit()
        runs.append(launch(repo.suite(), Plan(trials=TRIALS), Controls(jobs=1)))
    project = repo.suite().project
    if not keep_outputs:
        shutil.rmtree(project.local)
    estimate = count_calls(project, runs)
    result = attribute(project, runs, Controls(jobs=1))
    assert estimate["agent"] == result.calls["agent"]
    assert estimate["judge"] >= result.calls["judge"]

    world = dict(old)
    for part in PARTS:
        before = brute_force(world)
        world[part] = new[part]
        after = brute_force(world)
        effect = result.effects[part]
        assert effect.delta == float(mean(after) - mean(before)), part
        both = sorted(before.keys() & after.keys())
        assert [flip.id for flip in effect.broke] == [
            name for name in both if before[name] > 0.5 >= after[name]
        ]
        assert [flip.id for flip in effect.fixed] == [
            name for name in both if after[name] > 0.5 >= before[name]
        ]
        if old[part] == new[part]:
            assert (effect.delta, effect.low, effect.high, effect.real) == (0, 0, 0, False)
    assert result.effects["rerun"].delta == 0
    assert sum(effect.delta for effect in result.effects.values()) == pytest.approx(
        result.after - result.before, abs=1e-12
    )
    assert sum(result.case_parts.values()) == pytest.approx(result.effects["cases"].delta, abs=1e-12)
    if other := result.agent_under_new_graders:
        graders = {"rubrics": new["rubrics"], "judges": new["judges"]}
        ends = [mean(brute_force(old | graders | {"agent": side["agent"]})) for side in (old, new)]
        assert other.delta == float(ends[1] - ends[0])
    assert bool(other) == (
        keep_outputs and old["agent"] != new["agent"] and any(old[p] != new[p] for p in PARTS[1:3])
    )
    return result


@pytest.mark.parametrize("seed", range(40))
def test_steps_equal_brute_force(repo, seed):
    rng = random.Random(seed)
    world = random_world(rng)
    parts = [part for bit, part in enumerate(PARTS) if seed >> bit & 1] if seed < 32 else PARTS
    check(repo, world, planted(world, parts, rng), keep_outputs=seed // 16 != 1, commit=seed % 3 > 0)


def test_changes_that_cancel_are_both_named(repo):
    rng = random.Random(5)
    old = random_world(rng)
    old["judges"] = {"a": (5, True)}
    for case in old["cases"].values():
        case |= {"judges": None, "banned": "x"}
    new = old | {"agent": (old["agent"][0], 3), "rubrics": old["rubrics"] + 7}
    result = check(repo, old, new)
    assert result.after == result.before
    assert result.effects["agent"].broke
    assert [flip.id for flip in result.effects["agent"].broke] == [
        flip.id for flip in result.effects["rubrics"].fixed
    ]


def noisy_stage(rates, rng, trials=5):
    return {
        str(n): Graded("".join("PF"[rng.random() >= rate] for _ in range(trials)), {})
        for n, rate in enumerate(rates)
    }


@pytest.mark.parametrize("changed", [[], ["agent"]])
def test_noise_is_called_real_at_most_one_time_in_twenty(changed):
    rng = random.Random(7)
    alarms, rounds = 0, 600
    for _ in range(rounds):
        rates = [1] * 84 + [0] * 18 + [rng.uniform(0.2, 0.8) for _ in range(18)]
        a, b = noisy_stage(rates, rng), noisy_stage(rates, rng)
        alarms += any(effect.real for effect in split_move(a, Stages(b, b, b, b), b, changed, True).values())
    assert 0 < alarms <= 0.05 * rounds


def test_a_noisy_agent_with_equal_pins_is_a_rerun(project):
    project.agent("import random\ndef respond(text):\n    return random.choice([text.upper(), text])\n")
    runs = [launch(project.suite(), Plan(trials=25), Controls(jobs=1)) for _ in range(2)]
    result = attribute(project.suite().project, runs, Controls())
    assert [result.effects[part].delta for part in PARTS] == [0, 0, 0, 0]
    assert result.effects["rerun"].delta == pytest.approx(result.after - result.before)
    assert result.calls == {"agent": 0, "judge": 0}
