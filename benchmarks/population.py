"""A simulated suite and its records: 120 cases, of which 84 always pass, 18 never and 18 are flaky."""

from collections.abc import Mapping
from random import Random
from typing import Any, cast

from evalpin.pins.digests import digest
from evalpin.runs.record import FAIL, PASS, CaseResult, Record

STEADY, FAILING, FLAKY = 84, 18, 18
CASES = STEADY + FAILING + FLAKY
TRIALS = 5
MEAN = (STEADY + FLAKY / 2) / CASES
CHECK = "check:equals"
# Each case's chance of passing a trial, by id.
Rates = dict[str, float]


def population(rng: Random) -> Rates:
    """The steady cases come first; the flaky ones pass at rates uniform on 0.2 to 0.8."""
    rates = [1.0] * STEADY + [0.0] * FAILING + [rng.uniform(0.2, 0.8) for _ in range(FLAKY)]
    return {f"{number:03}": rate for number, rate in enumerate(rates)}


def drawn_cases(rng: Random) -> Rates:
    """A suite of the same size, drawn from that population."""
    rates = population(rng)
    return dict(zip(rates, rng.choices(list(rates.values()), k=CASES), strict=True))


def broken(rates: Rates, cases: int) -> Rates:
    """With the first steady cases never passing."""
    return rates | dict.fromkeys([name for name, rate in rates.items() if rate == 1][:cases], 0.0)


def outcomes(rng: Random, rate: float, trials: int = TRIALS) -> str:
    return "".join(PASS if rng.random() < rate else FAIL for _ in range(trials))


def simulated_record(
    rng: Random, rates: Mapping[str, float], agent: str = "a", trials: int = TRIALS
) -> Record:
    """A complete, locked run of the agent of this name, graded by one check."""
    cases: dict[str, CaseResult] = {}
    for name, rate in rates.items():
        letters = outcomes(rng, rate, trials)
        cases[name] = {
            "outcomes": letters,
            "graders": {CHECK: letters},
            "group": "golden",
            "file": "evals/cases/golden/cases.jsonl",
            "digests": [name, "grading", "notes"],
        }
    pins = {part: digest(part) for part in ("suite", "cases", "judges", "rubrics")}
    record: dict[str, Any] = {
        "format": 1,
        "id": f"{rng.getrandbits(32):08x}",
        "name": agent,
        "created": "2000-01-01T00:00:00.000000Z",
        "evalpin": "simulated",
        "source": "run",
        "reused": [],
        "commit": None,
        "uncommitted": None,
        "locked": True,
        "pins": pins | {"agent": digest(agent)},
        "labels": {"agent": agent, "suite": "v1", "judges": {}},
        "agent": {
            "kind": "call",
            "verified": True,
            "parts": {"code": digest(agent), "env": "", "service": ""},
        },
        "judges": {},
        "rubrics": {},
        "selection": {"pick": [], "partial": False},
        "trials": trials,
        "gates": None,
        "usage": {},
        "notes": [],
        "cases": cases,
    }
    return cast(Record, record)
