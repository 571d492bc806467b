"""Whether gates.yml fits a suite, from as few of its case files as will tell."""

from evalpin.errors import EvalpinError
from evalpin.gates.stages import Gates, Step
from evalpin.gates.steps import (
    Facts,
    Panel,
    check_judges,
    counted,
    rules_of,
    scope_step,
    suite_facts,
    suite_panel,
)
from evalpin.pins.suite import Suite
from evalpin.runner.plan import KINDS


def misfits(suite: Suite, gates: Gates) -> list[tuple[str, str]]:
    """The message and hint for each step that names what the suite lacks."""
    panel, groups = suite_panel(suite), suite.layout.case_files
    steps = [step for stage in gates.values() for step in stage["steps"]]
    picks = {pick.removeprefix("group:") for step in steps for pick in step["cases"]}
    facts: dict[str, Facts] = {}
    wanting = [_Wanting(step) for step in steps]
    for path in sorted(groups, key=lambda path: groups[path] not in picks):
        if not any(wanting):
            break
        facts |= (more := suite_facts(suite, suite.index.cases([path]).values()))
        for step in filter(None, wanting):
            step.see(more, panel)
    found = []
    for step in wanting:
        try:
            check_judges(step.step, panel)
            if step:
                scope_step(step.step, facts, panel)
        except EvalpinError as error:
            found.append((error.message, error.hint or ""))
    return found


class _Wanting:
    """The picks and rules of a step that no case has matched yet."""

    def __init__(self, step: Step) -> None:
        self.step, self.rules = step, rules_of(step)
        self.picks = [{pick, *(f"{kind}:{pick}" for kind in KINDS)} for pick in step["cases"]]
        self._any = set().union(*self.picks)

    def __bool__(self) -> bool:
        return bool(self.picks or self.rules)

    def see(self, facts: dict[str, Facts], panel: Panel) -> None:
        for case in facts.values():
            if self and not (self._any and self._any.isdisjoint(case.selectors)):
                self.picks = [pick for pick in self.picks if pick.isdisjoint(case.selectors)]
                self.rules = [rule for rule in self.rules if not counted(self.step, rule, case, panel)]
