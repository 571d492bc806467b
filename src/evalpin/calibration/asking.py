"""Having a judge grade its labelled examples, paying once for each."""

from collections.abc import Sequence
from contextlib import nullcontext

from evalpin.calibration.labels import Label
from evalpin.git.project import Project
from evalpin.pins.digests import digest
from evalpin.runner.bench import Bench
from evalpin.runner.faults import Unavailable
from evalpin.runner.judges import Judge
from evalpin.runner.limits import Capped
from evalpin.runs.ledger import Ledger, Verdict, verdict_key


def judge_ledger(project: Project, judge_name: str, purpose: str) -> Ledger:
    return Ledger(project, f"calibration-{digest(project.prefix + judge_name)[:12]}-{purpose}")


def discard(ledger: Ledger) -> None:
    ledger.close()
    ledger.path.unlink(missing_ok=True)


def ask(bench: Bench, judge: Judge, rows: Sequence[Label], pending: Ledger | None) -> dict[str, Verdict]:
    """A verdict for each row, whose `passed` is None where there was none. `pending` outlives an interruption."""
    verdicts: dict[str, Verdict] = {}

    def grade(row: Label) -> None:
        key = verdict_key(f"{row.id}\0{row.item}", judge.identity)
        verdict: Verdict | None = pending.get(key) if pending else None
        if verdict is None:
            try:
                verdict = bench.call(
                    "judge",
                    f"judge:{judge.name}",
                    lambda: judge.grade(row.given, row.answer, row.expectation),
                )
            except Unavailable as outage:
                verdict = {"passed": None, "reason": str(outage)}
            verdict["reason"] = bench.secrets.hide(verdict.get("reason", ""))
            if pending and verdict["passed"] is not None:
                pending.put(key, verdict)
        verdicts[row.id] = verdict

    if pending:
        bench.watch(pending)
    try:
        with pending or nullcontext():
            bench.each(f"calibrating {judge.name}", rows, len(rows), grade)
    except Capped as cap:
        if pending:
            raise
        raise Capped(cap.message, "raise the cap: --check keeps nothing, and starts anew each time") from None
    except KeyboardInterrupt as interrupt:
        if pending:
            interrupt.add_note("the verdicts so far are kept: run the same command to go on")
        raise
    return verdicts
