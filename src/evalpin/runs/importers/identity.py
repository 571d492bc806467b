"""Which case, trial and variant a row belongs to. A row's position never decides its case."""

import re
from collections import Counter
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

from evalpin.errors import EvalpinError
from evalpin.runs.importers.limits import MAX_TRIAL
from evalpin.runs.importers.results import Options, Trial
from evalpin.runs.importers.values import quoted


@dataclass(slots=True)
class Row:
    where: str
    result: Trial
    name: str | None
    number: int | None = None
    """The trial from 0, where the tool says."""
    inputs: tuple[Any, ...] = ()
    """The input, in each form that a case file may give it."""
    doubt: str | None = None
    """Why the name is no id."""
    caption: bool = False
    """The name is free text, so the input decides where the suite does not know it."""
    source: Hashable = None
    """Equal for the trials of one test, and different between tests."""
    variant: str | None = None


POSITIONAL = "is only a position"


def choose_variant(variants: Mapping[str, Collection[str]], wanted: str | None, path: str) -> str | None:
    """The one variant to read, given each one's full name and its shorter ones."""
    fits = [name for name, short in variants.items() if wanted is None or wanted in short]
    if wanted in variants:
        return wanted
    if len(fits) == 1 or (wanted is None and not fits):
        return next(iter(fits), None)
    if not variants:
        raise EvalpinError(f"{path}: the file holds no variants to choose from", hint="leave out --variant")
    listed = ", ".join(map(quoted, list(variants)[:20])) + ", ..." * (len(variants) > 20)
    cause = (
        f"the file holds {len(variants)} variants, which are not trials of one agent"
        if wanted is None
        else f"{quoted(wanted)} fits {len(fits) or 'none'} of the variants"
    )
    raise EvalpinError(f"{path}: {cause}: {listed}", hint="choose one with --variant")


def of_one_variant(rows: list[Row], wanted: str | None, path: str) -> list[Row]:
    variants = {row.variant: () for row in rows if row.variant is not None}
    chosen = choose_variant(variants, wanted, path)
    return [row for row in rows if row.variant in (chosen, None)] if variants else rows


def compile_pattern(options: Options) -> re.Pattern[str] | None:
    if options.id_pattern is None:
        return None
    hint = r"type one like --id-pattern '\[(?P<id>.+)-(?P<trial>\d+)\]'"
    try:
        pattern = re.compile(options.id_pattern)
    except (re.error, OverflowError) as error:
        raise EvalpinError(f"--id-pattern is not a regular expression: {error}", hint=hint) from None
    groups = pattern.groupindex
    if "id" not in groups and (not pattern.groups or 1 in (groups.get("trial"), groups.get("variant"))):
        raise EvalpinError("--id-pattern has no group for the case id", hint=hint)
    return pattern


def apply_pattern(pattern: re.Pattern[str], row: Row) -> bool:
    """Take the case, trial and variant out of the row's name, if it matches."""
    found = pattern.search(row.name or "")
    if not found or not (case := found["id" if "id" in pattern.groupindex else 1]):
        return False
    groups = found.groupdict()
    if trial := groups.get("trial"):
        if not trial.isdecimal():
            raise EvalpinError(
                f"{row.where}: --id-pattern gives the trial {quoted(trial)}",
                hint=r"let the group `trial` match digits only: (?P<trial>\d+)",
            )
        row.number = int(trial)
    row.result.case, row.variant = case, groups.get("variant") or row.variant
    return True


def count_from_zero(rows: list[Row]) -> None:
    """People count trials from 0 or from 1."""
    if all(row.number != 0 for row in rows):
        for row in rows:
            if row.number is not None:
                row.number -= 1


def identify(rows: list[Row], options: Options, path: str) -> list[Trial]:
    """The rows of the chosen variant as trials, each with its case and number."""
    if pattern := compile_pattern(options):
        _by_pattern(rows, pattern)
    else:
        _by_name_or_input(rows, options)
    rows = of_one_variant(rows, options.variant, path)
    number_trials(rows)
    for row in rows:
        row.result.inputs = row.inputs
    return [row.result for row in rows]


def number_trials(rows: list[Row]) -> None:
    """Repeats that the file does not number are counted in order."""
    counts: Counter[str] = Counter()
    seen: dict[tuple[str, int], Row] = {}
    for row in rows:
        trial = row.result
        trial.trial = counts[trial.case] if row.number is None else row.number
        counts[trial.case] += 1
        if not 0 <= trial.trial <= MAX_TRIAL:
            raise EvalpinError(
                f"{row.where}: the trial number is not between 0 and {MAX_TRIAL:,}",
                hint="number each case's trials from 0 or 1",
            )
        if (first := seen.setdefault((trial.case, trial.trial), row)) is not row:
            raise EvalpinError(
                f"{row.where}: this trial of case {quoted(trial.case)} is already at {first.where}",
                hint="remove one of the rows, or give it its own case id or trial number",
            )


def _by_pattern(rows: list[Row], pattern: re.Pattern[str]) -> None:
    sources: dict[tuple[str | None, str | None], Row] = {}
    for row in rows:
        if not apply_pattern(pattern, row):
            raise EvalpinError(
                f"{row.where}: --id-pattern finds no case id in {quoted(row.name or '')}",
                hint="widen the pattern so that it fits every row",
            )
        _check_one_test(sources.setdefault((row.name, row.variant), row), row)
    if "trial" in pattern.groupindex:
        count_from_zero(rows)


def _by_name_or_input(rows: list[Row], options: Options) -> None:
    known = set(options.known_ids)
    firsts: dict[str, Row] = {}
    for row in rows:
        case = None if row.doubt else row.name
        if options.id_of_input and (case is None or (row.caption and case not in known)):
            found = (options.id_of_input(form) for form in row.inputs if form is not None)
            case = next((each for each in found if each is not None), case)
        if case is None:
            cause = f"the name {quoted(row.name)} {row.doubt}" if row.name else "the row has no id"
            way_out = "; if these names are your ids, say so with --id-pattern '(.+)'"
            raise EvalpinError(
                f"{row.where}: {cause}, and its input {quoted(next(iter(row.inputs), None))} "
                "is not that of one case in the suite",
                hint="give each case its own id in the tool that wrote the file"
                + way_out * (row.doubt == POSITIONAL),
            )
        row.result.case = case
        if row.source is not None:
            _check_one_test(firsts.setdefault(case, row), row)


def _check_one_test(first: Row, row: Row) -> None:
    if first.source != row.source:
        raise EvalpinError(
            f"{row.where}: this and {first.where} are different tests, "
            f"yet both fit case {quoted(row.result.case)}",
            hint="give each its own id in the tool that wrote the file",
        )


def doubt_shared_names(rows: list[Row]) -> None:
    sources: dict[str | None, Hashable] = {}
    shared = {row.name for row in rows if sources.setdefault(row.name, row.source) != row.source}
    for row in rows:
        if row.name in shared:
            row.doubt = "is shared by different tests"
