"""Which gates and flags apply: a change never lowers its own bar."""

from collections.abc import Mapping
from typing import NamedTuple

from evalpin.errors import EvalpinError
from evalpin.gates.base import Base, approvals
from evalpin.gates.results import Finding
from evalpin.gates.stages import GATES, Gates, load_gates, no_gates, parse_gates, stage_key
from evalpin.gates.steps import Facts, suite_facts
from evalpin.gates.weakening import Alteration, gate_alterations, readable_gates
from evalpin.git.snapshot import Snapshot
from evalpin.git.stored import Commit
from evalpin.pins.search import present
from evalpin.pins.suite import Suite
from evalpin.runs.record import Record


class Bar(NamedTuple):
    gates: Gates
    text: str
    # In words.
    source: str
    # False where they stand in for the change's own, so that they may name what the change removed.
    own: bool = True


class Terms(NamedTuple):
    bar: Bar
    base: Base | None
    # The weakenings that do not apply, since nobody approved them.
    pending: list[Alteration]
    hint: str
    notes: list[str]


def _bar_in(snapshot: Snapshot, gates: Gates | None, own: bool) -> Bar | None:
    source = GATES if own else f"{GATES} at {snapshot.name}"
    return None if gates is None else Bar(gates, snapshot.text(GATES), source, own)


def remembered_bar(record: Record) -> Bar | None:
    if record["gates"] is None:
        return None
    text, source = "\n".join(record["gates"]), f"the gates that run `{record['name']}` ran under"
    try:
        return Bar(parse_gates(text), text, source)
    except EvalpinError as error:
        hint = "pass `--base HEAD` to apply the committed gates, or run again"
        raise EvalpinError(f"{error.message} (in {source})", hint) from None


def terms_of(suite: Suite, stage: str, base: Base | None, record: Record | None) -> Terms:
    snapshot, key, notes = suite.snapshot, stage_key(stage), []
    own = _bar_in(snapshot, load_gates(snapshot), True)
    settled: Commit | None
    if base:
        settled, pending, hint = base.commit, base.pending, base.hint
        lowered = [each for each in pending + base.behind if each.kind == "gate_lowered"]
    else:
        remembered = remembered_bar(record) if record else None
        if record and remembered and key in remembered.gates:
            if own and own.text != remembered.text:
                notes.append(f"{GATES} has changed since the run; `--base HEAD` applies the committed one.")
            own, commit = remembered, record["commit"]
        else:
            commit = "HEAD"
            notes += [f"The run was made before {GATES} had this stage; today's applies."] * bool(record)
        settled = next(present(suite.project, [commit and suite.project.repository.find(commit)]), None)
        lowered = []
        committed = (settled and readable_gates(settled)) or {}
        if settled and (found := gate_alterations(committed, own.gates if own else {}, suite, suite)):
            approved = approvals(snapshot, settled)
            lowered = [each for each in found if each.digest not in approved]
        pending, hint = lowered, f"thresholds are committed before the run: commit {GATES}, then run again"
    earlier = _bar_in(settled, readable_gates(settled), False) if settled and lowered else None
    bar = earlier if earlier and (key in earlier.gates or not own) else own
    if bar is None:
        raise no_gates()
    return Terms(bar, base, pending, hint, notes)


def under_base(facts: Mapping[str, Facts], base: Base | None) -> tuple[dict[str, Facts], set[str]]:
    """The cases with the base's flags where a weakening is not approved, and those that keep its whole form."""
    found, held = dict(facts), set[str]()
    if not base or not base.suite:
        return found, held
    held = {name for each in base.pending for name in each.holds}
    flagged = {each.subject for each in base.pending + base.behind if each.kind.startswith("case_")}
    if not held and not flagged:
        return found, held
    old = base.suite.cases
    found |= {name: found[name]._replace(excused_until="") for name in (flagged - old.keys()) & found.keys()}
    for name, was in suite_facts(
        base.suite, [old[name] for name in sorted((held | flagged) & old.keys())]
    ).items():
        now = found.get(name)
        if name in held:
            found[name] = was
        elif now:
            found[name] = now._replace(
                selectors=now.selectors | was.selectors,
                critical=now.critical or was.critical,
                excused_until=min(now.excused_until, was.excused_until),
            )
    return found, held


def weakening_findings(terms: Terms) -> list[Finding]:
    """A critical case that is gone could never veto again, so that alone blocks."""
    base, gone = terms.base, []
    if base and base.suite:
        gone = [
            each
            for each in terms.pending
            if each.kind in ("case_removed", "case_skipped")
            and base.suite.cases[each.subject].notes.get("critical")
        ]
    findings = [
        Finding("weakening", "weakening", "block", f"{each.message} without approval", terms.hint)
        for each in gone
    ]
    if rest := [each for each in terms.pending if each not in gone]:
        more = f" (and {len(rest) - 1:,} more)" * (len(rest) > 1)
        message = f"not {'approved' if base else 'committed'}: {rest[0].message}{more}"
        findings.append(Finding("weakening", "weakening", "warn", message, terms.hint))
    return findings
