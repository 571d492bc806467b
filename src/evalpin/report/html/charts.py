"""The score over time and the waterfall. Widths are percentages, so text keeps its size on any screen."""

from math import ceil, floor

from evalpin.analysis.attribution import Attribution
from evalpin.analysis.history import Entry
from evalpin.report.attribution import against_noise
from evalpin.report.html.markup import Content, Markup, table, tag
from evalpin.report.log import suite_step
from evalpin.report.words import percent, points

_HEIGHT, _TOP, _BOTTOM = 230, 26, 204


def _across(share: float) -> str:
    return f"{100 * share:.2f}%"


def score_chart(entries: list[Entry], ringed: list[str]) -> Markup:
    """Every entry has a score. `ringed` are the ids of the runs that the page compares."""
    scores = [entry.run.score for entry in entries if entry.run.score]
    low, high = min(each.low for each in scores), max(each.high for each in scores)
    step = next(step for step in (1, 2, 5, 10, 20) if 100 * (high - low) <= 5 * step)
    bottom, top = floor(100 * low / step) * step, ceil(100 * high / step) * step

    def y(rate: float) -> float:
        return round(_BOTTOM - (100 * rate - bottom) / ((top - bottom) or 1) * (_BOTTOM - _TOP), 1)

    def x(at: float) -> str:
        return _across((at + 0.5) / len(entries))

    behind: list[Content] = []
    for level in range(bottom, top + 1, step):
        height = y(level / 100)
        behind.append(tag("line", x1=0, x2="100%", y1=height, y2=height, class_="rule"))
        behind.append(tag("text", f"{level}%", x=-8, y=height + 4, text_anchor="end"))
    marks: list[Content] = []
    last: tuple[str, float] | None = None
    labelled = len(entries) + 0.0
    for at in reversed(range(len(entries))):
        if entries[at].new_yardstick:
            line = tag("title", suite_step(entries[at]))
            behind.append(
                tag("line", line, x1=x(at - 0.5), x2=x(at - 0.5), y1=_TOP - 8, y2=_BOTTOM, class_="step")
            )
            # Labels that would collide on a narrow screen are left to the table.
            if labelled == len(entries) or (labelled - at) / len(entries) > 0.1:
                name, labelled = entries[at].run.header["labels"]["suite"], at
                behind.append(
                    tag("text", name, x=x(at - 0.5), y=_TOP - 13, text_anchor="middle", class_="name")
                )
    for at, (entry, score) in enumerate(zip(entries, scores, strict=True)):
        header, here = entry.run.header, (x(at), y(score.rate))
        if last and entry.move:
            behind.append(tag("line", x1=last[0], y1=last[1], x2=here[0], y2=here[1], class_="trend"))
        last = last if entry.marks else here
        words = f"{header['name']}, {header['created'][:10]}: {percent(score.rate)}"
        words += f" ({', '.join([f'{percent(score.low)} to {percent(score.high)}', *entry.marks])})"
        marks.append(
            tag(
                "g",
                tag("title", words),
                tag("line", x1=here[0], x2=here[0], y1=y(score.low), y2=y(score.high), class_="interval"),
                tag("circle", cx=here[0], cy=here[1], r=4 if len(entries) <= 40 else 2.5),
                tag("circle", cx=here[0], cy=here[1], r=8, class_="ring") if header["id"] in ringed else None,
                class_="aside" if entry.marks else "run",
            )
        )
    dates = [entry.run.header["created"][:10] for entry in entries]
    behind.append(tag("text", dates[0], x=0, y=_HEIGHT - 6))
    behind.append(tag("text", dates[-1], x="100%", y=_HEIGHT - 6, text_anchor="end"))
    label = f"The score of {len(entries)} runs, from {percent(scores[0].rate)} to {percent(scores[-1].rate)}"
    chart = tag("svg", behind, marks, width="100%", height=_HEIGHT, role="img", aria_label=label)
    return tag("div", chart, class_="chart")


def _bar(*shapes: Content) -> Markup:
    return tag("svg", shapes, width="100%", height=30, aria_hidden="true")


def waterfall(result: Attribution) -> Markup:
    steps = sorted(result.effects.items(), key=lambda item: item[0] != "rerun" or "agent" in result.changed)
    steps = [(step, effect) for step, effect in steps if effect.covers or step != "rerun"]
    levels = [result.before]
    for _, effect in steps:
        levels.append(levels[-1] + effect.delta)
    low, span = min(levels), max(levels) - min(levels)

    def share(level: float) -> float:
        return 0.03 + 0.94 * (level - low) / span if span > 1e-12 else 0.5

    def thread(level: float, top: int, bottom: int, kind: str = "thread") -> Markup:
        return tag("line", x1=_across(share(level)), x2=_across(share(level)), y1=top, y2=bottom, class_=kind)

    def total(name: str, level: float) -> list[Content]:
        return [tag("b", name), tag("b", percent(level)), _bar(thread(level, 4, 26, "level")), "", "", ""]

    rows = [total("before", result.before)]
    for (step, effect), start, end in zip(steps, levels, levels[1:], strict=False):
        if not effect.covers:
            name, zero, still = (tag("span", text, class_="dim") for text in (step, "0", "unchanged"))
            rows.append([name, zero, _bar(thread(start, 0, 30)), "", still, ""])
            continue
        tone = "good" if effect.delta > 0 else "bad" if effect.delta < 0 else "dim"
        left, width = share(min(start, end)), abs(share(end) - share(start))
        bar = tag(
            "rect",
            x=_across(left),
            width=_across(width),
            y=7,
            height=16,
            class_=f"{tone} {'sure' * bool(effect.real)}",
        )
        flips = [
            f"{len(ids):,} {verb}" for verb, ids in (("broke", effect.broke), ("fixed", effect.fixed)) if ids
        ]
        rows.append(
            [
                " + ".join(effect.covers) if step == "combined" else step,
                tag("span", points(effect.delta), class_=tone),
                _bar(thread(start, 0, 15), thread(end, 15, 30), bar),
                f"{points(effect.low)} to {points(effect.high)}",
                against_noise(effect),
                ", ".join(flips),
            ]
        )
    rows.append(total("after", result.after))
    return table(
        ("step", "points", "", "95% interval", "against noise", "cases"), rows, "lrwrnn", "The steps"
    )
