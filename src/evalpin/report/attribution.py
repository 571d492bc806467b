"""What moved the score."""

from typing import Any

from evalpin.analysis.attribution import Attribution
from evalpin.analysis.effects import Effect
from evalpin.analysis.flips import Flip
from evalpin.pins.drift import listed
from evalpin.report.counts import count
from evalpin.report.document import Document, Heading, Paragraph, Span, Style, Table, Text
from evalpin.report.words import (
    cautions_between,
    grader_name,
    percent,
    points,
    runs_between,
    share,
)
from evalpin.runs.record import ERROR, JUDGE

_BAR = 14
_FLIPS = 20
_REAL_YET_SPANS_ZERO = (
    '"Real" is about these cases; the interval is about others like them, so it can span 0.'
)


def _effect_json(effect: Effect) -> dict[str, Any]:
    flips = {"fixed": [flip.id for flip in effect.fixed], "broke": [flip.id for flip in effect.broke]}
    return effect._asdict() | flips


def attribution_json(result: Attribution) -> dict[str, Any]:
    effects = {step: _effect_json(effect) for step, effect in result.effects.items()}
    if cases := result.case_parts and result.changed["cases"]:
        effects["cases"] |= {
            part: {"delta": delta, "ids": getattr(cases, part)} for part, delta in result.case_parts.items()
        }
    other = result.agent_under_new_graders
    return {
        "summary": headline(result),
        "before": result.before,
        "after": result.after,
        "delta": result.after - result.before,
        "effects": effects,
        "agent_under_new_graders": other and _effect_json(other),
        "order_matters": result.order_matters,
        "calls": result.calls,
        "changed": {
            part: None if found is None else found._asdict() for part, found in result.changed.items()
        },
        "runs": [
            {"path": run.path.as_posix(), "name": run.record["name"], "pins": run.record["pins"]}
            for run in (result.a, result.b)
        ],
        "undecided": result.undecided,
        "notes": _notes(result),
    }


def _cause(result: Attribution, step: str) -> str:
    effect = result.effects[step]
    if step == "combined":
        return " and ".join(", ".join(effect.covers).rsplit(", ", 1)) + " together"
    if step in ("judges", "rubrics") and (changed := result.changed.get(step)):
        names = sorted({name for names in changed for name in names})
        names = [name for name in names if JUDGE + name in effect.graders] or names
        return f"{step if len(names) > 1 else step[:-1]} {listed(names, 3)}"
    return {
        "agent": "the new agent",
        "cases": "changes to the cases",
        "rerun": "running again with the same pins",
    }.get(step, step)


def _about_agent(result: Attribution) -> str:
    effect = result.effects.get("agent")
    if effect is None:
        return "the agent's own effect cannot be told apart"
    if not effect.covers:
        return "the agent did not change"
    broke = f"{count(len(effect.broke), 'case') if effect.broke else 'no case'} broke under the new agent"
    other = result.agent_under_new_graders
    if other and other.delta * effect.delta < 0:
        return f"{broke}, whose effect changes sign with the graders"
    if other and other.broke and not effect.broke:
        return f"{broke} by the old graders, but {len(other.broke):,} did by the new"
    return broke


def headline(result: Attribution) -> str:
    """The answer in one sentence."""
    effects, move = result.effects, result.after - result.before
    moving = sorted(
        (step for step in effects if effects[step].delta), key=lambda step: -abs(effects[step].delta)
    )
    if not moving:
        flipped = {flip.id for effect in effects.values() for flip in effect.fixed + effect.broke}
        story = f"The score stayed at {percent(result.after)}" + (
            f", though {count(len(flipped), 'case')} flipped" if flipped else ""
        )
    else:
        main = next((step for step in moving if effects[step].delta * move > 0), moving[0])
        delta, verb = effects[main].delta, "gained" if move > 0 else "lost"
        doubt = {True: "", False: " (within re-run noise)", None: " (too few trials to tell from noise)"}[
            effects[main].real
        ]
        part, whole = points(delta, signed=False), points(move, signed=False)
        notable = [step for step in moving if step != main and abs(effects[step].delta) >= abs(delta) / 5]
        if len(moving) == 1:
            story = f"All {whole} points {verb} came from {_cause(result, main)}{doubt}"
        elif abs(delta) < abs(move) and all(effects[step].delta * move > 0 for step in notable):
            story = f"{part} of the {whole} points {verb} came from {_cause(result, main)}{doubt}"
        else:
            # Steps that cancel must not hide behind the total.
            others = notable or [next(step for step in moving if step != main)]
            first, *rest = (
                f"{_cause(result, step)} {'added' if effects[step].delta > 0 else 'cost'} "
                f"{points(effects[step].delta, signed=False)}"
                for step in (main, *others)
            )
            total = (
                f"The score {verb} {whole} points" if move else f"The score stayed at {percent(result.after)}"
            )
            story = f"{total}: {first}{doubt}, while {' and '.join(rest)}"
    return f"{'Undecided: ' * result.undecided}{story}; {_about_agent(result)}."


def _notes(result: Attribution) -> list[str]:
    notes = [f"Some steps cannot be told apart: {result.gap}."] if result.gap else []
    return notes + result.scope.notes + cautions_between(result.a.record, result.b.record)


def against_noise(effect: Effect) -> str:
    return (
        {True: "real", False: "within noise", None: "too few to tell"}[effect.real]
        if effect.delta
        else "no net change"
    )


def _tone(delta: float) -> Style:
    return "good" if delta > 0 else "bad" if delta < 0 else ""


def _waterfall(result: Attribution) -> Table:
    steps = sorted(result.effects.items(), key=lambda item: item[0] != "rerun" or "agent" in result.changed)
    levels = [result.before]
    for _, effect in steps:
        levels.append(levels[-1] + effect.delta)
    bottom, scale = min(levels), _BAR / ((max(levels) - min(levels)) or 1)
    rows: list[list[Text]] = [["before", percent(result.before), "", "", ""]]
    for (step, effect), start in zip(steps, levels, strict=False):
        if not effect.covers:
            if step != "rerun":
                rows.append([Span(step, "dim"), Span("0", "dim"), "", "", Span("unchanged", "dim")])
            continue
        left = min(round((min(start, start + effect.delta) - bottom) * scale), _BAR - 1)
        size = max(1, min(round(abs(effect.delta) * scale), _BAR - left)) if effect.delta else 0
        bar = (
            Span("·" * left, "dim"),
            Span("█" * size, _tone(effect.delta)),
            Span("·" * (_BAR - left - size), "dim"),
        )
        verdict = against_noise(effect)
        rows.append(
            [
                step,
                Span(points(effect.delta), _tone(effect.delta)),
                f"{points(effect.low)} to {points(effect.high)}",
                list(bar),
                verdict,
            ]
        )
    rows.append(["after", percent(result.after), "", "", ""])
    return Table(("step", "points", "95% interval", "", "against re-run noise"), rows, "lrrll")


def _flip_row(result: Attribution, flip: Flip, fixed: bool) -> list[Text]:
    case = result.b.record["cases"].get(flip.id) or result.a.record["cases"][flip.id]
    failing = flip.before if fixed else flip.after
    why = ", ".join(map(grader_name, failing.failing()[:2])) or (
        "crashes" if ERROR in failing.outcomes else ""
    )
    about: list[str | Span] = [
        Span("CRITICAL " * case.get("critical", False), "bad"),
        Span(case.get("about", "")),
    ]
    return [
        Span("fixed", "good") if fixed else Span("broke", "bad"),
        Span(flip.id),
        f"{share(flip.before.tally)} → {share(flip.after.tally)}",
        [*about, Span(f" ({why})" if why and not fixed else "", "dim")],
    ]


def _changed(result: Attribution, part: str) -> str:
    found = result.changed.get(part)
    if part != "agent":
        return found.words(5) if found else "notes only, or outside these runs" if part == "cases" else ""
    old, new = (run.record["agent"]["parts"] for run in (result.a, result.b))
    words = [found.words(5)] if found else ["its files or settings"] * (old["code"] != new["code"])
    words += ["its environment"] * (old["env"] != new["env"]) + ["the service's version"] * (
        old["service"] != new["service"]
    )
    return "; ".join(words)


def _step(result: Attribution, step: str, effect: Effect, everything: bool) -> Document:
    changed = "; ".join(filter(None, (_changed(result, part) for part in effect.covers)))
    changed = "noise, or drift behind equal pins" if step == "rerun" else changed
    document: Document = [Heading(f"{step}: {changed}" if changed else step)]
    if step == "cases" and sum(map(bool, result.changed["cases"] or ())) > 1:
        parts = (
            f"{part} {points(delta)}"
            for part, delta in result.case_parts.items()
            if getattr(result.changed["cases"], part)
        )
        document.append(Paragraph("Points by kind: " + ", ".join(parts) + "."))
    rows = [_flip_row(result, flip, False) for flip in effect.broke]
    rows.sort(key=lambda row: not isinstance(row[3], list) or row[3][0] == Span("", "bad"))
    rows += [_flip_row(result, flip, True) for flip in effect.fixed]
    if not rows:
        return document if len(document) > 1 else [*document, Paragraph("No case flipped.", "dim")]
    most = len(rows) if everything else _FLIPS
    document.append(Table(("", "case", "trials passed", "about"), rows[:most], "llll", headed=False))
    if len(rows) > most:
        document.append(
            Paragraph(
                f"In all {len(effect.broke):,} broke and {len(effect.fixed):,} were fixed; `--all` lists them.",
                "dim",
            )
        )
    return document


def attribution_document(result: Attribution, everything: bool = False) -> Document:
    a, b = result.a.record, result.b.record
    document: Document = [
        Paragraph(headline(result), "bold"),
        Paragraph(runs_between(a, b), "dim"),
        _waterfall(result),
    ]
    if any(
        effect.real and effect.delta and effect.low <= 0 <= effect.high for effect in result.effects.values()
    ):
        document.append(Paragraph(_REAL_YET_SPANS_ZERO, "dim"))
    if (other := result.agent_under_new_graders) and "agent" in result.effects:
        own = result.effects["agent"]
        both = f"{points(own.delta)} under the old graders and {points(other.delta)} under the new"
        if own.delta * other.delta < 0:
            document.append(Paragraph(f"The agent's effect changes sign with the graders: {both}.", "warn"))
        elif result.order_matters:
            document.append(Paragraph(f"The old and new graders disagree about the agent: {both}.", "warn"))
        else:
            document.append(Paragraph(f"The agent's effect is {both}."))
    document += [Paragraph(note, "warn") for note in _notes(result)]
    for step, effect in result.effects.items():
        if effect.covers and (step != "rerun" or effect.fixed or effect.broke):
            document += _step(result, step, effect, everything)
    return [*document, Paragraph(f"Made {calls_in_words(result.calls)}; all else was reused.", "dim")]


def calls_in_words(calls: dict[str, int]) -> str:
    words = f"{count(calls['agent'], 'agent call')} and {count(calls['judge'], 'judge call')}"
    return words + (f" in {count(calls['harness'], 'run')} of the harness" if "harness" in calls else "")
