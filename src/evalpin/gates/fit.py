"""Whether gates.yml fits a suite. The hook comes here, so the files that show it are remembered."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from evalpin.errors import EvalpinError
from evalpin.gates.stages import Gates, Step
from evalpin.pins.digests import digest
from evalpin.pins.suite import Suite
from evalpin.suite.cases import file_keys

if TYPE_CHECKING:
    from evalpin.gates.steps import Facts, Panel

# With a second file for each need, an edit to one file parses nothing. This many more are read to find it.
_SPARE_FILES = 2
# For each need of the gates, files with a case that meets it, and their keys.
Witnesses = list[dict[str, str]]


def misfits(suite: Suite, gates: Gates) -> list[tuple[str, str]]:
    """The message and hint for each step that names what the suite lacks."""
    layout, cache = suite.layout, suite.project.cache
    judges = [(name, judge.settings.get("deterministic")) for name, judge in layout.judges.items()]
    key = f"fit:{digest(ascii((gates, judges, sorted(suite.config.get('agent', {})))))}"
    if (known := cache.get([key]).get(key)) is not None:
        now = file_keys(
            layout, "fit", [path for files in known for path in files if path in layout.case_files]
        )
        if all(any(now.get(path) == old for path, old in files.items()) for files in known):
            return []
    found, witnesses = _search(suite, [step for stage in gates.values() for step in stage["steps"]])
    if not found:
        cache.put({key: witnesses})
    return found


def _needs(step: Step, panel: "Panel") -> "list[Callable[[Facts], bool]]":
    """A test for each of the step's picks and rules, which some case must meet."""
    from evalpin.gates.stages import Rule
    from evalpin.gates.steps import Facts, counted, rules_of
    from evalpin.runner.plan import KINDS

    picks = [{pick, *(f"{kind}:{pick}" for kind in KINDS)} for pick in step["cases"] if pick != "all"]
    every = set().union(*picks) if len(picks) == len(step["cases"]) else set()

    def picked_by(names: set[str]) -> Callable[[Facts], bool]:
        return lambda case: not names.isdisjoint(case.selectors)

    def counted_by(rule: Rule) -> Callable[[Facts], bool]:
        return lambda case: bool((not every or every & case.selectors) and counted(step, rule, case, panel))

    return [*map(picked_by, picks), *map(counted_by, rules_of(step))]


def _search(suite: Suite, steps: list[Step]) -> tuple[list[tuple[str, str]], Witnesses]:
    from evalpin.gates.steps import Facts, check_judges, scope_step, suite_facts, suite_panel

    panel, groups = suite_panel(suite), suite.layout.case_files
    needs = [(step, need) for step in steps for need in _needs(step, panel)]
    witnesses: Witnesses = [{} for _ in needs]
    picks = {pick.removeprefix("group:") for step in steps for pick in step["cases"]}
    facts: dict[str, Facts] = {}
    spare = _SPARE_FILES
    for path in sorted(groups, key=lambda path: groups[path] not in picks):
        spare -= all(witnesses)
        if spare < 0 or all(len(files) > 1 for files in witnesses):
            break
        facts |= (more := suite_facts(suite, suite.index.cases([path]).values()))
        for (_, need), files in zip(needs, witnesses, strict=True):
            if len(files) < 2 and any(map(need, more.values())):
                files |= file_keys(suite.layout, "fit", [path])
    unmet = [step for (step, _), files in zip(needs, witnesses, strict=True) if not files]
    found = []
    for step in steps:
        try:
            check_judges(step, panel)
            if step in unmet:
                scope_step(step, facts, panel)
        except EvalpinError as error:
            found.append((error.message, error.hint or ""))
    return found, witnesses
