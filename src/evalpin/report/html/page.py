"""The page: its sections, and the policy that keeps it to itself."""

import json
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from typing import Any

from evalpin import __version__
from evalpin.analysis.attribution import changed_parts
from evalpin.analysis.compare_pairs import pair_runs
from evalpin.analysis.summary import summarise
from evalpin.report.attribution import headline
from evalpin.report.counts import count
from evalpin.report.document import Span
from evalpin.report.html.cases import flip_rows, grid
from evalpin.report.html.charts import score_chart, waterfall
from evalpin.report.html.contents import Contents
from evalpin.report.html.gating import gate_results
from evalpin.report.html.judges import judge_table
from evalpin.report.html.markup import Content, Markup, block, inline, note, table, tag
from evalpin.report.log import damage, entry_words, suite_step
from evalpin.report.words import cautions, cautions_between, labels_between, percent, points, run_labels

GRID_RUNS = 20


def _section(name: str, title: str, *content: Content) -> Markup:
    return tag(
        "section", tag("h2", title, id=f"{name}-title"), content, id=name, aria_labelledby=f"{name}-title"
    )


def _summary(contents: Contents) -> Content:
    record, summary = contents.run.record, summarise(contents.run)
    figures = []
    if score := summary.score:
        figures.append((percent(score.rate), f"95% interval {' to '.join(map(percent, score.interval))}"))
        figures.append((f"{score.cases - len(summary.failing):,}/{score.cases:,}", "cases pass"))
        if (k := len(summary.pass_hat)) > 1:
            figures.append((percent(summary.pass_hat[k]), f"pass all of {k} trials"))
    warnings = cautions_between(contents.baseline.record, record) if contents.baseline else cautions(record)
    if not summary.complete:
        warnings.insert(0, "INCOMPLETE run: some trials have no outcome, so the figures may be off.")
    commit = f", commit {record['commit'][:7]}" if record["commit"] else ""
    commit += " with uncommitted changes" * bool(commit and record["uncommitted"])
    return [
        tag(
            "h1", tag("span", f"{contents.project.root.name} / ", class_="dim"), inline(Span(record["name"]))
        ),
        note(Span(f"{record['created'][:16].replace('T', ' ')} UTC{commit}; {run_labels(record)}")),
        tag("ul", (tag("li", tag("b", figure), " ", words) for figure, words in figures), class_="figures"),
        (note(text, "caution") for text in warnings),
        map(block, damage(contents.history.damaged)),
    ]


def _trend(contents: Contents) -> Content:
    history = contents.history
    scored = [entry for entry in history.entries if entry.run.score]
    rows: list[list[Content]] = []
    for entry in reversed(history.entries):
        header, score, words = entry.run.header, entry.run.score, entry_words(entry)
        step: list[str | Span] = (
            [Span(f"not comparable: {suite_step(entry)}", "warn"), "; " * bool(words)]
            if entry.new_yardstick
            else []
        )
        figures = (
            [percent(score.rate), f"{percent(score.low)} to {percent(score.high)}"] if score else ["none", ""]
        )
        rows.append([header["created"][:10], inline(Span(header["name"])), *figures, inline([*step, *words])])
    ringed = [run.record["id"] for run in (contents.baseline, contents.run) if run]
    legend = "Bars are 95% intervals over cases" + (
        "; rings mark the runs compared below." if ringed[1:] else "."
    )
    legend += " A dashed line is a change of suite: scores do not compare across it." * any(
        entry.new_yardstick for entry in scored
    )
    legend += " Hollow points are partial, incomplete or unlocked runs." * any(
        entry.marks for entry in scored
    )
    shown = (
        count(history.total, "run")
        if len(rows) == history.total
        else f"last {len(rows):,} of {history.total:,} runs"
    )
    return [
        [score_chart(scored, ringed), note(legend)] if scored else None,
        tag(
            "details",
            tag("summary", f"The {shown} as a table"),
            table(("date", "run", "score", "95% interval", "change"), rows, "nlrrl", "Runs"),
        ),
    ]


def _moves(contents: Contents) -> Content:
    if contents.baseline is None:
        return note(contents.unattributed)
    a, b, result = contents.baseline.record, contents.run.record, contents.attribution
    names = (run["name"] + f" {run['id']}" * (a["name"] == b["name"]) for run in (a, b))
    sides = note(Span(f"{' → '.join(names)}: {labels_between(a, b)}"))
    if result is None:
        return [sides, note(contents.unattributed, "caution")]
    notes = [f"Some steps cannot be told apart: {result.gap}."] * bool(result.gap) + result.scope.notes
    if result.order_matters and (other := result.agent_under_new_graders):
        notes.append(
            f"The old and new graders disagree about the agent: {points(result.effects['agent'].delta)} "
            f"under the old and {points(other.delta)} under the new."
        )
    return [
        note(headline(result), "lead"),
        sides,
        waterfall(result),
        note(
            "“Against noise” asks whether running these same cases again could give such a step. The interval asks "
            "whether it would hold on other cases like them, so it can span 0 for a step that is real."
        ),
        (note(text, "caution") for text in notes),
    ]


def _choice(name: str, label: str, options: dict[str, str]) -> Markup:
    choices = (tag("option", words, value=value) for value, words in options.items())
    return tag("label", label, tag("select", choices, name=name))


def _list(label: str, *choices: Markup) -> Content:
    """The frame that the script fills."""
    return [
        tag(
            "div", tag("label", "Search", tag("input", type="search", name="text")), choices, class_="filters"
        ),
        tag(
            "noscript",
            note("This list needs scripts: open the file in a browser that allows them.", "caution"),
        ),
        tag("div", class_="scroll rows", tabindex=0, role="group", aria_label=label),
        tag(
            "div",
            tag("span", role="status", class_="dim"),
            tag("button", "Previous", name="previous", type="button"),
            tag("button", "Next", name="next", type="button"),
            class_="pager",
        ),
    ]


def _flips(contents: Contents, rows: list[dict[str, Any]]) -> Content:
    if contents.baseline is None:
        return note("Flips need two runs.")
    a, b = contents.baseline.record, contents.run.record
    unpaired = pair_runs(a, b).unpaired
    apart = {
        "only_in_a": "only in the earlier run",
        "only_in_b": "only in the later run",
        "unscored": "without a score",
    }
    left_out = ", ".join(f"{len(unpaired[key]):,} {words}" for key, words in apart.items() if unpaired[key])
    notes = [note(f"Cases left out: {left_out}.")] * bool(left_out)
    if not rows:
        return [note("No case flipped or did worse.", ""), notes]
    if contents.attribution is None and {"judges", "rubrics"} & set(changed_parts(a, b)):
        notes.insert(
            0, note("The judges or rubrics changed too, so a flip may not be the agent's.", "caution")
        )
    if not contents.outputs:
        notes.append(
            note("Outputs and graders' reasons are left out. `evalpin report --outputs` puts them in.")
        )
    words = {"broke": "broke", "worse": "worse, no flip", "cancelled": "flipped and back", "fixed": "fixed"}
    kinds = {kind: sum(row["kind"] == kind for row in rows) for kind in words}
    choices = [
        _choice("kind", "Change", {"": "all"} | {k: f"{words[k]} ({n:,})" for k, n in kinds.items() if n})
    ]
    for name, label in (("causes", "Cause"), ("tags", "Group or tag")):
        if values := sorted({value for row in rows for value in row[name]}):
            choices.append(_choice(name, label, {"": "all"} | {value: value for value in values}))
    return [_list("Flips", *choices), notes]


def _grid() -> Content:
    shows = {"": "all cases", "changed": "outcome changed", "failing": "last failed", "mixed": "mixed trials"}
    return [
        _list("Cases by run", _choice("show", "Show", shows)),
        note(
            "Cases whose outcome changed come first. ✓ passes and ✗ fails, with trials passed; ? incomplete; "
            "– skipped; * edited since the run before. A dashed line is a change of suite."
        ),
    ]


def _asset(name: str) -> tuple[Markup, str]:
    """A file beside this one, and its name in a Content-Security-Policy."""
    text = files(__package__).joinpath(name).read_text("utf-8")
    return Markup(text), f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"


def render_page(contents: Contents) -> str:
    project, record, baseline = contents.project, contents.run.record, contents.baseline
    flips = (
        flip_rows(project, baseline.record, record, contents.attribution, contents.outputs)
        if baseline
        else []
    )
    data = {"flips": flips, "grid": grid(project, contents.history.entries[-GRID_RUNS:], record)}
    sections = {
        "trend": ("Score over time", _trend(contents)),
        "moves": ("What moved it", _moves(contents)),
        "flips": ("Flips", _flips(contents, flips)),
        "gates": ("Gates", gate_results(project, contents.run)),
        "judges": ("Judges", judge_table(record)),
        "grid": ("Cases by run", _grid()),
    }
    (style, style_hash), (script, script_hash) = _asset("page.css"), _asset("page.js")
    policy = (
        f"default-src 'none'; style-src {style_hash}; script-src {script_hash}; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )
    head = [
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", name="generator", content="evalpin"),
        # Without it a browser asks the server for /favicon.ico.
        tag("link", rel="icon", href="data:,"),
        tag("title", inline(Span(f"{project.root.name} / {record['name']}: evalpin report"))),
        tag("style", style),
    ]
    links = (tag("a", title, href=f"#{name}") for name, (title, _) in sections.items())
    body = [
        tag("nav", links, tag("button", "Light / dark", id="theme", type="button"), aria_label="Sections"),
        tag(
            "main",
            tag("header", _summary(contents)),
            (_section(name, *each) for name, each in sections.items()),
        ),
        tag("footer", f"Made by evalpin {__version__} from run {record['id']}.", class_="dim"),
        # With no `<` in it, no text can end the element or open a comment.
        tag(
            "script",
            Markup(json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")),
            type="application/json",
            id="data",
        ),
        tag("script", script),
    ]
    return "<!doctype html>\n" + tag("html", tag("head", head), tag("body", body), lang="en") + "\n"
