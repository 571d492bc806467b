import itertools

import pytest
from pytest import approx
from scipy import stats
from scripted import Scripted
from support import Repo

from evalpin.analysis.online import online_result
from evalpin.analysis.online_traffic import read_arm
from evalpin.errors import EvalpinError
from evalpin.git.project import Project
from evalpin.runs.store import open_run

NAMES = [f"c{n}" for n in range(8)]


class Experiment:
    def __init__(self, root):
        self.repo = Repo.create(root / "repo")
        story = Scripted(self.repo, {name: {} for name in NAMES} | {"vital": {"critical": True}})
        story.judge()
        story.run("vetoed", {"vital": "F"})
        story.run("slight", dict.fromkeys(NAMES[1:], "F"))
        story.run("old", dict.fromkeys(NAMES, "F"))
        self.pins = story.run("new", {})["pins"]

    def arm(self, name, passed, rows=200, **columns):
        def row(n):
            cells = {"id": f"{name}{n}", "passed": n < passed, "judges_pin": self.pins["judges"][:12]}
            return cells | {key: value(n) for key, value in columns.items()}

        return self.repo.rows(f"../{name}.jsonl", map(row, range(rows)))

    def ab(self, control, candidate, *options, status=0):
        return self.repo.json("ab", control, candidate, *options, status=status)


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    return Experiment(tmp_path_factory.mktemp("online"))


def test_a_win_is_stored_for_the_candidates_pins_alone(trial):
    found = trial.ab(trial.arm("a", 140), trial.arm("b", 170))
    assert found["verdict"] == "won"
    assert found["judged"]["p_value"] == approx(stats.fisher_exact([[140, 60], [170, 30]]).pvalue)
    suite = trial.repo.suite()
    assert online_result(suite, trial.pins)["verdict"] == "won"
    for part in ("agent", "suite"):
        assert online_result(suite, trial.pins | {part: "0" * 64}) is None
    text = trial.repo.evalpin("ab", trial.arm("a", 170), trial.arm("b", 140), status=1).stdout
    assert "lost online" in text and "85.0% of 200  70.0% of 200" in text
    assert online_result(trial.repo.suite(), trial.pins)["verdict"] == "lost"


def test_the_metric_only_breaks_a_tie(trial):
    low, high = {"wait": lambda n: n % 7}, {"wait": lambda n: n % 7 + 1}
    tied = trial.arm("a", 150, **low), trial.arm("b", 152, **high)
    assert trial.ab(*tied, status=3)["verdict"] == "undecided"
    found = trial.ab(*tied, "--metric", "Wait")
    waits = ([column["wait"](n) for n in range(200)] for column in (low, high))
    assert found["metric"]["p_value"] == approx(stats.ttest_ind(*waits, equal_var=False).pvalue)
    assert trial.ab(*tied, "--metric", "wait", "--lower-is-better", status=1)["verdict"] == "lost"
    assert trial.ab(tied[0], trial.arm("b", 100, **high), "--metric", "wait", status=1)["verdict"] == "lost"


def test_rows_of_one_user_count_once(trial):
    control = trial.arm("a", 140, user=lambda n: f"a{n // 50}")
    found = trial.ab(control, trial.arm("b", 170, user=lambda n: f"b{n // 50}"), status=3)
    assert found["judged"]["sizes"] == [4, 4]
    assert "in both arms" in trial.ab(control, trial.arm("b", 170, user=lambda n: "a0"), status=2)["error"]


def test_many_rows_without_a_verdict_leave_it_undecided(trial):
    candidate = trial.repo.rows(
        "../b.jsonl",
        [{"passed": True if n < 150 else None, "judges_pin": trial.pins["judges"]} for n in range(200)],
    )
    assert trial.ab(trial.arm("a", 140), candidate, status=3)["candidate"]["unjudged"] == 50


@pytest.mark.parametrize(
    "base, run, cause",
    [("new", "old", "no higher"), ("old", "slight", "within re-run noise"), ("old", "vetoed", "vetoes")],
)
def test_only_an_offline_winner_goes_online(trial, base, run, cause):
    arms = trial.arm("a", 100), trial.arm("b", 190)
    assert cause in trial.ab(*arms, "--base", base, "--run", run, status=2)["error"]


@pytest.mark.parametrize(
    "columns, cause",
    [
        ({"judges_pin": lambda n: "f" * 12}, r":1: `judges_pin` is `f+`, but run `new` has"),
        ({"judges_pin": lambda n: None}, ":1: the row has no `judges_pin`"),
        ({"agent_pin": lambda n: "f" * 12}, ":1: `agent_pin`"),
        ({"id": lambda n: n % 5}, ":6: the id `0` is also on line 1"),
        ({"m": lambda n: "1,5"}, ":1: `m` is `1,5`, not a number"),
        ({"m": lambda n: "nan"}, "not a number"),
        ({}, "no row has a value for `m`"),
    ],
)
def test_bad_rows_are_refused_with_their_line(trial, columns, cause):
    run = open_run(Project(trial.repo.root), "new").record
    with pytest.raises(EvalpinError, match=cause):
        read_arm(str(trial.arm("b", 5, 10, **columns)), run, "m")


def test_a_spreadsheets_csv_reads_like_json_lines(trial):
    run = open_run(Project(trial.repo.root), "new").record
    cells = zip(range(4), itertools.cycle(["TRUE", "fail"]), ["4.5", "", "3", "yes"])
    rows = "".join(
        f"{n};{passed};{trial.pins['judges'][:8].upper()};{score}\r\n" for n, passed, score in cells
    )
    file = trial.repo.write("../b.csv", f"\ufeffWeek 3\r\n\r\nID;Passed;Judges Pin;CSAT\r\n{rows}".encode())
    found = [(row.passed, row.metric) for row in read_arm(str(file), run, "csat").rows]
    assert found == [(True, 4.5), (False, None), (True, 3), (False, 1)]
