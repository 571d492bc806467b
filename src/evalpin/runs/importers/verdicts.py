"""From scores and graders' verdicts to a trial's outcome."""

from collections.abc import Mapping

from evalpin.errors import EvalpinError
from evalpin.runs.importers.results import Grade, Options, Outcome, Trial
from evalpin.runs.importers.values import number, quoted


def verdict(passed: bool) -> Outcome:
    return "pass" if passed else "fail"


def add_grade(graders: dict[str, Grade], name: str, grade: Grade) -> None:
    """Graders that share a name are kept apart by their place: `contains`, `contains#2`."""
    graders[f"{name}#{len(graders) + 1}" if name in graders else name] = grade


def graded(graders: dict[str, Grade]) -> Trial:
    """A trial that needs every grader to pass. One without a verdict leaves it ungraded."""
    outcomes = {grade.outcome for grade in graders.values()}
    if outcomes and "ungraded" not in outcomes:
        return Trial(outcome=verdict("fail" not in outcomes), graders=graders)
    return ungraded(graders)


def ungraded(graders: dict[str, Grade]) -> Trial:
    causes = (f"{name}: {g.reason or 'no score'}" for name, g in graders.items() if g.outcome == "ungraded")
    return Trial(outcome="ungraded", graders=graders, error=next(causes, "nothing graded this trial"))


class Thresholds:
    def __init__(self, options: Options) -> None:
        stated = options.threshold
        self.bars = dict(stated) if isinstance(stated, Mapping) else {} if stated is None else {"*": stated}
        self.scorers: set[str] = set()
        if any(number(bar) is None for bar in self.bars.values()):
            raise EvalpinError("a threshold must be a finite number", hint="type one like --threshold 0.7")

    def grade(self, scorer: str, score: float | None, reason: str | None, where: str) -> Grade:
        """The verdict on a score that came without one."""
        self.scorers.add(scorer)
        if score is None:
            return Grade("ungraded", reason)
        bar = self.bars.get(scorer, self.bars.get("*"))
        if bar is None:
            raise EvalpinError(
                f"{where}: {quoted(scorer)} gave the score {score:g} and no verdict",
                hint="state the lowest passing score with --threshold 0.7, or pin it: `threshold = 0.7` for a judge",
            )
        return Grade(verdict(score >= bar), reason, score)

    def check_used(self, path: str) -> None:
        """A misspelt name would otherwise leave its scorer under another bar."""
        if unused := sorted(self.bars.keys() - self.scorers - {"*"}):
            raise EvalpinError(
                f"{path}: --threshold names {quoted(unused[0])}, which is no score in need of a verdict",
                hint=f"name one of {', '.join(map(quoted, sorted(self.scorers)[:20]))}"
                if self.scorers
                else "leave it out",
            )
