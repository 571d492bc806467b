"""Which case of the suite a pytest test is, if any."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

import pytest

from evalpin.errors import EvalpinError
from evalpin.pins.drift import listed
from evalpin.pins.suite import Suite
from evalpin.runs.recording import input_finder

# Parameters that repeat a case. Any other that varies may change the agent, and then the tests are no trials.
_REPEATS = {
    "trial",
    "repeat",
    "epoch",
    "run",
    "attempt",
    "seed",
    "i",
    "n",
    "_",
    "__pytest_repeat_step_number",
}
Finder = Callable[[Any], str | None]
_ID_FIELDS = ("id", "name", "case_id")


def _parameters(item: pytest.Item) -> dict[str, Any]:
    given = item.callspec.params if hasattr(item, "callspec") else {}
    return {name: value for name, value in given.items() if name not in _REPEATS}


def function_of(item: pytest.Item) -> str:
    return item.nodeid.partition("[")[0]


def _guesses(item: pytest.Item, by_input: Finder) -> Iterator[list[Any]]:
    """What may be the test's case id, the surest kind first."""
    parameters = _parameters(item)
    yield [value for name, value in parameters.items() if name in (*_ID_FIELDS, "case")]
    for field in _ID_FIELDS:
        yield [
            value.get(field) if isinstance(value, Mapping) else getattr(value, field, None)
            for value in parameters.values()
        ]
    if parameters and hasattr(item, "callspec"):
        # The public id joins these by dashes, so that `a-1` could be case `a-1` or a trial of case `a`.
        labels = list(item.callspec._idlist)
        for name, value in item.callspec.params.items():
            if name in _REPEATS and str(value) in labels:
                labels.remove(str(value))
        yield labels
    yield [by_input(value) for value in parameters.values() if isinstance(value, str | Mapping)]
    name = function_of(item).rpartition("::")[2]
    yield [name, name.removeprefix("test_")]


def _case_of(item: pytest.Item, known: Collection[str], by_input: Finder) -> str | None:
    if marker := item.get_closest_marker("evalpin"):
        if len(marker.args) != 1 or str(marker.args[0]) not in known:
            raise EvalpinError(
                f"{item.nodeid}: the `evalpin` mark names no case of the suite",
                hint='write @pytest.mark.evalpin("CASE_ID")',
            )
        return str(marker.args[0])
    for guesses in _guesses(item, by_input):
        fits = sorted({str(each) for each in guesses if type(each) in (str, int) and str(each) in known})
        if len(fits) > 1:
            raise EvalpinError(
                f"{item.nodeid}: the test fits the cases {listed(fits)}",
                hint='say which with pytest.param(..., marks=pytest.mark.evalpin("CASE_ID"))',
            )
        if fits:
            return fits[0]
    return None


def assign_cases(items: Sequence[pytest.Item], suite: Suite) -> dict[pytest.Item, tuple[str, int]]:
    """The case and trial of each test that is one."""
    by_input = input_finder(suite)
    found: dict[pytest.Item, tuple[str, int]] = {}
    repeats: dict[tuple[str, str], list[pytest.Item]] = {}
    for item in items:
        if (case := _case_of(item, suite.cases, by_input)) is None:
            continue
        earlier = repeats.setdefault((function_of(item), case), [])
        first = _parameters(earlier[0]) if earlier else {}
        if varied := [name for name, value in first.items() if _parameters(item).get(name) is not value]:
            raise EvalpinError(
                f"{item.nodeid}: `{varied[0]}` varies within case `{case}`, so these are not trials of one agent",
                hint="select one value with -k, or call the parameter `trial` if it only repeats the case",
            )
        found[item] = case, len(earlier)
        earlier.append(item)
    return found
