"""The critical cases of a run, whatever its steps' rules say."""

from collections.abc import Collection, Iterator, Mapping
from shlex import quote

from evalpin.analysis.confirm import CriticalFailure, Vetoes, is_model_judge, why_no_veto
from evalpin.gates.outcomes import counted_result
from evalpin.gates.results import Finding
from evalpin.gates.stages import Verdict
from evalpin.gates.steps import Facts
from evalpin.pins.drift import listed
from evalpin.runs.record import MISSING, SKIP, Record
from evalpin.runs.scores import is_whole


def veto_findings(vetoes: Vetoes, held_hint: str = "") -> Iterator[Finding]:
    """With `held_hint`, the vetoes are of the base's form of the cases."""
    kinds: list[tuple[Verdict, list[CriticalFailure]]] = [
        ("block", vetoes.vetoes),
        ("undecided", vetoes.undecided),
        ("warn", vetoes.warnings),
    ]
    for verdict, failures in kinds:
        for each in failures:
            message = f"critical case `{each.id}`{', as the base has it,' * bool(held_hint)} "
            message += f"{'failed' if each.grader else 'crashed in'} {each.failed} of {each.trials} trials"
            message += f" ({each.note})" * bool(each.note)
            hint = f"fix the agent; `evalpin run --cases {quote('id:' + each.id)}` runs only that case"
            yield Finding("veto", "veto", verdict, message, held_hint or hint, {each.id: each.grader})


def unseen(record: Record, critical: Collection[str], facts: Mapping[str, Facts]) -> list[str]:
    """The critical cases of which a trial that could have vetoed is lacking."""
    found = []
    for name in sorted(critical):
        case = record["cases"].get(name)
        vetoing = [
            grader
            for grader in facts[name].graders
            if not is_model_judge(record, grader) or not why_no_veto(record, grader)
        ]
        if (
            not case
            or MISSING in case["outcomes"]
            or not case["outcomes"].strip(SKIP)
            or (vetoing and not is_whole(counted_result(case, vetoing, None).outcomes))
        ):
            found.append(name)
    return found


def unseen_finding(names: list[str], hint: str) -> Finding:
    message = f"a veto cannot be ruled out: trials of critical {listed(names, 5)} are missing or ungraded"
    return Finding("veto", "veto", "undecided", message, hint, dict.fromkeys(names))
