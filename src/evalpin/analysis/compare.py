"""The cases that changed between two runs under the same judges and rubrics."""

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from evalpin.analysis.compare_pairs import Move, Pairing, pair_runs
from evalpin.analysis.confirm import Vetoes, critical_cases, excused_cases, find_vetoes, rerun_cases
from evalpin.analysis.flaky import Flaky, flaky_before
from evalpin.analysis.flips import Flip
from evalpin.errors import EvalpinError, Undecided
from evalpin.git.project import Project
from evalpin.runs.scores import Graded, is_whole, passes
from evalpin.runs.store import Run, loose_thresholds

if TYPE_CHECKING:
    from evalpin.analysis.sides import Side
    from evalpin.runner.bench import Controls


class Changed(NamedTuple):
    """A paired case that did better or worse."""

    id: str
    before: Graded
    after: Graded
    critical: bool
    # A known failure whose date has not passed.
    excused: bool
    flaky: Flaky | None
    # None where no targets were named.
    targeted: bool | None
    # Fresh trials on each side's agent, where a flip was to be confirmed.
    again_before: Graded | None = None
    again_after: Graded | None = None

    @property
    def confirmed(self) -> bool | None:
        """Whether the fresh trials flip as the recorded ones did; None without them, or after an outage."""
        sides = ((self.before, self.again_before), (self.after, self.again_after))
        agree = [
            passes(first.tally) == passes(again.tally) if is_whole(again.outcomes) else None
            for first, again in sides
            if again
        ]
        return False if False in agree else True if agree and all(agree) else None


class Comparison(NamedTuple):
    a: Run
    b: Run
    pairing: Pairing
    # Each with the critical cases first.
    broke: list[Changed]
    fixed: list[Changed]
    worse: list[Changed]
    # Of run B, paired or not.
    critical: Vetoes
    # None where no targets were named.
    targeted: set[str] | None
    # The fresh trials asked for each flip.
    confirm: int
    notes: list[str]

    @property
    def move(self) -> Move | None:
        return self.pairing.move

    @property
    def veto(self) -> bool:
        return bool(self.critical.vetoes)

    @property
    def undecided(self) -> bool:
        unconfirmed = self.confirm > 0 and any(flip.confirmed is None for flip in self.broke + self.fixed)
        return not self.pairing.complete or not self.move or bool(self.critical.undecided) or unconfirmed

    @property
    def status(self) -> int:
        return 1 if self.veto else 3 if self.undecided else 0


def require_same_graders(a: Mapping[str, Any], b: Mapping[str, Any], names: Sequence[str]) -> None:
    """`a` and `b` are pins; `names` are what the user can call the two sides."""
    if differing := [part for part in ("judges", "rubrics") if a[part] != b[part]]:
        typed = " ".join(f'"{name}"' if " " in name else name for name in names)
        raise EvalpinError(
            f"the {' and '.join(differing)} of `{names[0]}` and `{names[1]}` differ, "
            "so a case could flip without any change in the agent",
            hint=f"run `evalpin attribute {typed}`, which tells the causes apart",
        )


def compare(
    project: Project,
    a: Run,
    b: Run,
    controls: "Controls | None" = None,
    *,
    targeted: Sequence[str] = (),
    confirm: int = 0,
    critical: Collection[str] | None = None,
    excused: Collection[str] | None = None,
    vetoes: Vetoes | None = None,
) -> Comparison:
    """Without `controls`, no agent or judge is called.

    `critical` and `excused` replace run B's own flags; `vetoes` are B's, where the caller has them already.
    """
    old, new = a.record, b.record
    require_same_graders(old["pins"], new["pins"], (old["id"], new["id"]))
    if loose_thresholds(old) != loose_thresholds(new):
        raise EvalpinError(
            f"runs `{old['name']}` and `{new['name']}` were recorded with different thresholds",
            hint=f"record both with the same --threshold, or run `evalpin attribute {old['id']} {new['id']}`",
        )
    targets = None
    if targeted:
        from evalpin.analysis.compare_targets import targeted_cases

        targets = targeted_cases(project, old, new, targeted)
    pairing = pair_runs(old, new)
    flagged = critical_cases(new) if critical is None else set(critical)
    known = excused_cases(new) if excused is None else set(excused)
    flipped = [flip.id for flip in pairing.broke + pairing.fixed]
    flaky = flaky_before(project, old, new) if flipped or pairing.worse else {}
    notes: list[str] = []
    again: list[dict[str, Graded]] = [{}, {}]
    if confirm and controls is not None:
        again[1] = _again(project, b, flipped, confirm, controls, notes)
        again[0] = _again(project, a, list(again[1]), confirm, controls, notes)

    def marked(flips: list[Flip]) -> list[Changed]:
        rows = (
            Changed(
                *flip,
                flip.id in flagged,
                flip.id in known,
                flaky.get(flip.id),
                None if targets is None else flip.id in targets,
                *(side[flip.id].only(flip.after.graders) if flip.id in side else None for side in again),
            )
            for flip in flips
        )
        return sorted(rows, key=lambda row: (not row.critical, bool(row.flaky), row.targeted is False))

    if vetoes is None:
        vetoes = find_vetoes(project, b, controls, critical=flagged, excused=known)
    changed = map(marked, (pairing.broke, pairing.fixed, pairing.worse))
    return Comparison(
        a, b, pairing, next(changed), next(changed), next(changed), vetoes, targets, confirm, notes
    )


def _again(
    project: Project, run: Run, cases: list[str], trials: int, controls: "Controls", notes: list[str]
) -> dict[str, Graded]:
    from evalpin.runner.limits import Halted

    try:
        return rerun_cases(project, run, cases, trials, controls)
    except Halted:
        raise
    except Undecided as error:
        notes.append(f"Run `{run.record['name']}` was not re-run: {error.message} ({error.hint}).")
        return {}


def runs_to_compare(
    project: Project, names: tuple[str | None, str | None], controls: "Controls", trials: int | None = None
) -> tuple[Run, Run]:
    """The two runs that a user names. A revision without one is run, unless the comparison would be refused."""
    from evalpin.analysis.sides import open_sides

    sides = open_sides(project, *names)

    def name_of(side: "Side", given: str | None) -> str:
        return given or (side.record["id"] if isinstance(side, Run) else ".")

    first, second = (side.record["pins"] if isinstance(side, Run) else side.pins for side in sides)
    require_same_graders(first, second, list(map(name_of, sides, names)))

    def run_of(side: "Side") -> Run:
        if isinstance(side, Run):
            return side
        from evalpin.analysis.attribution import pairing_plan
        from evalpin.analysis.launch import launch

        return launch(side, pairing_plan(side, sides, trials), controls)

    return run_of(sides[0]), run_of(sides[1])
