"""The rows that the page's script filters and pages: flips, and every case in every run."""

from typing import Any

from evalpin.analysis.attribution import Attribution
from evalpin.analysis.compare_pairs import pair_runs
from evalpin.analysis.flips import Flip
from evalpin.analysis.history import Entry
from evalpin.git.project import Project
from evalpin.report.log import shortened
from evalpin.report.words import grader_name, share
from evalpin.runner.answers import text_of
from evalpin.runner.faults import Secrets
from evalpin.runs.ledger import Ledger, answer_key, why_not
from evalpin.runs.record import ERROR, FAIL, PASS, SKIP, Record
from evalpin.runs.scores import graded, is_whole, passes, tally
from evalpin.runs.store import outcomes_of

LONGEST_OUTPUT = 4000
_ORDER = ("broke", "worse", "cancelled", "fixed")


class _Outputs:
    def __init__(self, project: Project, record: Record) -> None:
        self.cases, self.ledger, self.secrets = record["cases"], Ledger(project, record["id"]), Secrets()

    def _shown(self, text: str) -> str:
        return shortened(self.secrets.hide(text), LONGEST_OUTPUT)

    def typical(self, name: str, failing: bool) -> dict[str, Any] | None:
        """One trial that ended as the side did."""
        case = self.cases[name]
        wanted = FAIL + ERROR if failing else PASS
        trial = next((at for at, outcome in enumerate(case["outcomes"]) if outcome in wanted), 0)
        answer = self.ledger.get(answer_key(name, case["digests"][0], trial))
        if answer is None:
            return None
        failed = [grader for grader, letters in case["graders"].items() if letters[trial] == FAIL]
        reasons = [
            f"{grader_name(grader)}: {why_not(self.ledger, name, case['digests'][0], trial, grader) or 'failed'}"
            for grader in failed
        ]
        calls = [
            f"{call.get('name')}({text_of(call.get('arguments', ''))})"
            for call in answer.get("tool_calls", [])
        ]
        return {
            "trial": trial,
            "text": self._shown(
                f"crashed: {answer['error']}" if "error" in answer else text_of(answer["output"])
            ),
            "calls": self._shown("\n".join(calls)),
            "reasons": list(map(self._shown, reasons)),
        }


def flip_rows(
    project: Project, a: Record, b: Record, attribution: Attribution | None, outputs: bool
) -> list[dict[str, Any]]:
    pairing = pair_runs(a, b)
    kinds: dict[str, tuple[str, Flip]] = {
        flip.id: (kind, flip)
        for kind, flips in (("broke", pairing.broke), ("worse", pairing.worse), ("fixed", pairing.fixed))
        for flip in flips
    }
    causes: dict[str, list[str]] = {}
    for step, effect in attribution.effects.items() if attribution else ():
        for flip in effect.broke + effect.fixed:
            causes.setdefault(flip.id, []).append(step)
    edited = set(pairing.unpaired["edited"])
    for name in (edited | causes.keys()) & a["cases"].keys() & b["cases"].keys() - kinds.keys():
        old, new = graded(a["cases"][name]), graded(b["cases"][name])
        if old.tally[1] and new.tally[1] and passes(old.tally) != passes(new.tally):
            kinds[name] = "fixed" if passes(new.tally) else "broke", Flip(name, old, new)
        elif name in causes:
            kinds[name] = "cancelled", Flip(name, old, new)
    sides = (_Outputs(project, a), _Outputs(project, b)) if outputs else None
    rows = []
    for name, (kind, flip) in kinds.items():
        case, failing = b["cases"][name], flip.before if kind == "fixed" else flip.after
        row = {
            "id": name,
            "kind": kind,
            "trials": f"{share(flip.before.tally)} → {share(flip.after.tally)}",
            "causes": causes.get(name, []),
            "edited": name in edited,
            "critical": case.get("critical", False),
            "about": case.get("about", ""),
            "tags": [*filter(None, [case.get("group")]), *case.get("tags", [])],
            "graders": [*map(grader_name, failing.failing()), *["crash"] * (ERROR in failing.outcomes)],
        }
        if sides:
            now_failing = kind == "worse" or not passes(flip.after.tally)
            row["outputs"] = [
                sides[0].typical(name, not passes(flip.before.tally)),
                sides[1].typical(name, now_failing),
            ]
        rows.append(row)
    return sorted(rows, key=lambda row: (_ORDER.index(str(row["kind"])), not row["critical"], row["id"]))


def _cell(outcomes: str) -> str:
    """A letter for `pass`, `fail`, `skip` or `unknown`, then the counts."""
    if not outcomes.strip(SKIP):
        return "s"
    counts = tally(outcomes)
    return ("u" if not is_whole(outcomes) else "p" if passes(counts) else "f") + share(counts)


def _interest(cells: list[str]) -> int:
    """Lowest for a case that broke, then for one that was fixed, then for one that never passed."""
    outcomes = [cell[0] for cell in cells if cell.startswith(("p", "f"))]
    return 2 * (len(set(outcomes)) < 2) + (outcomes[-1:] != ["f"])


def grid(project: Project, entries: list[Entry], newest: Record) -> dict[str, Any]:
    """A row is an id, what the case is about, and a cell a run: empty without the case, with `*` after an edit."""
    columns = outcomes_of(project, [entry.run for entry in entries])
    cells = {
        letters: _cell(letters) for letters in {each[0] for column in columns for each in column.values()}
    }
    rows: list[list[Any]] = []
    for name in sorted(set().union(*columns)):
        row, last = [], None
        for column in columns:
            letters, digests = column.get(name) or ("", last)
            row.append(cells[letters] + "*" * (last not in (None, digests)) if letters else "")
            last = digests
        rows.append([name, newest["cases"][name].get("about", "") if name in newest["cases"] else "", row])
    rows.sort(key=lambda row: _interest(row[2]))
    runs = [
        {
            "name": entry.run.header["name"],
            "date": entry.run.header["created"][:10],
            "suite": entry.run.header["labels"]["suite"],
            "marks": entry.marks,
            "step": entry.new_yardstick,
        }
        for entry in entries
    ]
    return {"runs": runs, "rows": rows}
