"""The commit that broke a case, and how sure that is."""

from math import floor
from typing import Any

from evalpin.analysis.bisect import Bisection, Trace
from evalpin.git.commits import CommitInfo
from evalpin.pins.drift import listed
from evalpin.report.attribution import calls_in_words
from evalpin.report.counts import count
from evalpin.report.document import Bullets, Document, Heading, Paragraph, Span, Table, Text
from evalpin.report.log import commit_json, commit_line, shortened
from evalpin.report.words import share
from evalpin.stats.rates import wilson

_COMMITS = 10


def _sure(confidence: float) -> str:
    """Rounded down, and never certain: the figure rests on a model."""
    return f"{min(floor(1000 * confidence), 999) / 10:.1f}% sure"


def _cases(traces: list[Trace]) -> str:
    return f"case `{traces[0].case}`" if len(traces) == 1 else count(len(traces), "case")


def _no_drop(trace: Trace) -> str:
    better = wilson(*trace.after).low > wilson(*trace.before).high
    return "BAD is better than GOOD" if better else "GOOD and BAD do not differ by more than noise"


def headline(result: Bisection) -> str:
    if len(result.line.shas) < 2:
        return "Undecided: no commit from GOOD to BAD changed the agent's pin."
    if culprits := result.culprits:
        first, sure = culprits[0], _sure(min(trace.confidence for trace in culprits[0]))
        rest = f" Other commits broke {_cases([t for g in culprits[1:] for t in g])}." if culprits[1:] else ""
        if result.commit:
            return f"Commit {result.commit.sha[:7]} broke {_cases(first)} ({sure}).{rest}"
        among = f"one of {len(first[0].commits):,} commits broke {_cases(first)} ({sure})"
        return f"Undecided: {among}; all but the last cannot run.{rest}"
    if result.picked > 1:
        return f"Undecided: none of the {result.picked:,} cases showed a clear drop from GOOD to BAD."
    [trace] = result.traces
    counts = f"it passed {share(trace.before)} trials at GOOD and {share(trace.after)} at BAD"
    if trace.verdict == "same":
        return f"Undecided: {_no_drop(trace)} on case `{trace.case}`; {counts}."
    if wilson(*trace.after).high < wilson(*trace.before).low:
        return f"Undecided: case `{trace.case}` fell, but gradually or by too little to blame one commit; {counts}."
    return f"Undecided: no commit stands out from the noise of case `{trace.case}`; {counts}."


def bisect_json(result: Bisection) -> dict[str, Any]:
    def trace(each: Trace) -> dict[str, Any]:
        return each._asdict() | {
            "commits": list(map(commit_json, each.commits)),
            "merge": each.merge and each.merge.sha,
        }

    first = next(iter(result.culprits), [])
    lead = min(first, key=lambda each: each.confidence) if first else None
    sole = result.traces[0] if result.picked == 1 and result.traces else None
    best = lead or sole
    in_doubt = result.untraced or any(each.verdict == "unclear" for each in result.traces)
    return commit_json(result.commit) | {
        "summary": headline(result),
        "verdict": best.verdict if best else "unclear" if in_doubt else "same",
        "confidence": best.confidence if best and best.commits else None,
        "candidates": [commit.sha for commit in best.commits] if best else [],
        "good": result.good.sha,
        "bad": result.bad.sha,
        "commits": len(result.line.chain) - 1,
        "agent_commits": len(result.line.shas) - 1,
        "cases": list(map(trace, result.traces)),
        "untraced": result.untraced,
        "skipped": result.skipped,
        "unpinned": result.unpinned,
        "calls": result.calls,
        "stopped": result.stopped,
    }


def _commits(commits: list[CommitInfo]) -> Document:
    lines: list[Text] = [commit_line(commit) for commit in commits]
    if len(lines) > _COMMITS:
        lines[_COMMITS - 1 : -1] = [Span(f"… {len(lines) - _COMMITS:,} more", "dim")]
    return [Bullets(lines)]


def _culprit(traces: list[Trace]) -> Document:
    commits, merge = traces[0].commits, traces[0].merge
    if len(commits) == 1:
        document: Document = [Heading(commit_line(commits[0]))]
    else:
        document = [Heading(f"One of {len(commits):,} commits"), *_commits(commits)]
    rows: list[list[Text]] = [
        [
            Span("broke", "bad"),
            Span(trace.case),
            f"{share(trace.before)} → {share(trace.after)}",
            Span(shortened(trace.reason or "", 200), "dim"),
        ]
        for trace in traces
    ]
    document.append(Table(("", "case", "trials passed", "why"), rows, "llll", headed=False))
    if traces[0].outside_pin:
        text = "It left the agent's pin as it was: add the files that the agent reads to [agent] paths."
        document.append(Paragraph(text, "warn"))
    if partly := [trace.case for trace in traces if trace.partial]:
        document.append(
            Paragraph(f"It is not the whole drop of {listed(partly)}: other commits matter too.", "warn")
        )
    return document + ([Paragraph(["It came in with ", *commit_line(merge)])] if merge else [])


def bisect_document(result: Bisection) -> Document:
    document: Document = [Paragraph(headline(result), "bold")]
    for traces in result.culprits:
        document += _culprit(traces)
    unclear = [trace for trace in result.traces if trace.verdict == "unclear"]
    if result.picked == 1 and unclear:
        rows: list[list[Text]] = [
            [Span(sha[:7], "dim"), share(counts)] for sha, counts in unclear[0].tried.items()
        ]
        document.append(Table(("commit tried, oldest first", "trials passed"), rows, "lr"))
    elif unclear:
        document.append(
            Paragraph(
                f"Too noisy or too gradual to place: {listed([trace.case for trace in unclear])}.", "warn"
            )
        )
    if result.untraced:
        cause = f"{result.stopped}" if result.stopped else "`--all` traces them"
        text = f"Also seemed to drop, and may have other causes: {listed(result.untraced)} ({cause})."
        document.append(Paragraph(text, "warn"))
    if not result.culprits and not unclear:
        text = "If a recorded score fell, the suite, the environment, a model or a file outside the pin may be why"
        document.append(Paragraph(f"{text}: see `evalpin attribute`."))
    if result.unpinned:
        text = f"The agent imports {listed(result.unpinned)}, which [agent] paths leaves out of its pin."
        document.append(Paragraph(f"{text} Commits that changed those were tried too.", "warn"))
    if result.skipped:
        rows = [[Span(sha[:7], "dim"), Span(shortened(cause, 200))] for sha, cause in result.skipped.items()]
        document += [
            Heading(f"Skipped {count(len(rows), 'commit')} that cannot run"),
            Table(("commit", "why"), rows[:_COMMITS], "ll", headed=False),
        ]
    span = f"{result.good.sha[:7]}..{result.bad.sha[:7]}"
    commits = count(len(result.line.chain) - 1, "commit")
    changing = f"{len(result.line.shas) - 1:,} of {commits} in {span} changed the agent"
    return [*document, Paragraph(f"{changing}. Made {calls_in_words(result.calls)}.", "dim")]
