"""The commit that broke a case, with the suite held fixed."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from evalpin.analysis.bisect_commits import Line, branch_of, commit_named, line_between
from evalpin.analysis.bisect_search import Located, fell_already, locate
from evalpin.analysis.bisect_trials import CannotRun, Trials
from evalpin.errors import EvalpinError, Undecided
from evalpin.git.commits import CommitInfo, describe
from evalpin.pins.agent import AgentCode
from evalpin.pins.suite import Suite
from evalpin.runner.bench import Controls
from evalpin.runner.limits import Capped
from evalpin.runner.plan import pick_cases, require_runnable
from evalpin.runs.record import ERROR
from evalpin.stats.rates import Tally
from evalpin.suite.cases import Case
from evalpin.suite.settings import CONFIG

MOST_CASES = 12
SCREEN_TRIALS = 2
_SECOND_LOOK, _CONTROLS = 3, 2


class Trace(NamedTuple):
    """What the search found for one case."""

    case: str
    # `found`, `range` (skipped commits hide it), `same` (no drop from GOOD to BAD) or `unclear`.
    verdict: str
    # The commits that may be the one, oldest first.
    commits: list[CommitInfo]
    confidence: float
    # At the commits on both sides of `commits`; for `same`, at GOOD and BAD.
    before: Tally
    after: Tally
    reason: str | None
    # The merge that brought the commit in.
    merge: CommitInfo | None
    # Each commit that was tried, oldest first.
    tried: dict[str, Tally]
    # Whether the rate also fell before or after `commits`.
    partial: bool
    # Whether `commits` changed only files that the agent's pin leaves out.
    outside_pin: bool


class Bisection(NamedTuple):
    good: CommitInfo
    bad: CommitInfo
    line: Line
    picked: int
    traces: list[Trace]
    # Cases that seemed to drop and were not searched for.
    untraced: list[str]
    # By commit, why it cannot run.
    skipped: dict[str, str]
    calls: dict[str, int]
    # Files that the agent imports and its pin leaves out.
    unpinned: list[str]
    # The cap that ended the search early.
    stopped: str | None = None

    @property
    def culprits(self) -> list[list[Trace]]:
        """The traces that found a drop, by the commits they blame; those that cost most points first."""
        groups: dict[tuple[str, ...], list[Trace]] = {}
        for trace in self.traces:
            if trace.verdict in ("found", "range"):
                groups.setdefault(tuple(commit.sha for commit in trace.commits), []).append(trace)
        return sorted(groups.values(), key=lambda group: -sum(_drop(t.before, t.after) for t in group))

    @property
    def commit(self) -> CommitInfo | None:
        culprits = self.culprits
        return culprits[0][0].commits[0] if culprits and culprits[0][0].verdict == "found" else None


def _drop(before: Tally, after: Tally) -> float:
    return before[0] / before[1] - after[0] / after[1]


def _runnable(case: Case) -> bool:
    return "skip" not in case.grading


def bisect(
    fixed: Suite,
    good: str,
    bad: str,
    pick: Sequence[str],
    controls: Controls,
    screen: int = SCREEN_TRIALS,
    most: int | None = MOST_CASES,
) -> Bisection:
    """For several cases, `screen` trials at both ends say which dropped, and the `most` worst are traced."""
    project, code = fixed.project, AgentCode(fixed)
    if code.kind is None:
        raise EvalpinError(
            f"bisect calls the agent itself, and {CONFIG} does not say how",
            hint='under [agent], set `call = "module:function"`, `command = [...]` or `url` with `start`',
        )
    if not code.in_tree:
        raise Undecided(
            "the agent is a service, which cannot be run as it was at an old commit",
            hint=f"set `start` under [agent] in {CONFIG}",
        )
    cases = [case for case in pick_cases(fixed, pick).values() if _runnable(case)]
    if not cases:
        raise EvalpinError("every case in question is skipped", hint="remove `skip` from one, or pick others")
    for case in cases:
        require_runnable(fixed, case, case.grading)
    ends = [commit_named(project, name) for name in (good, bad)]
    line = line_between(fixed, ends[0], ends[1])
    traces: list[Trace] = []
    dropped: list[Case] = []
    stopped = None
    with Trials(fixed, controls) as trials:
        hunt = _Hunt(trials, line)
        try:
            if len(line.shas) > 1:
                dropped = hunt.screen(cases, screen) if len(cases) > 1 else cases
            if trials.unpinned():
                hunt.line = line_between(fixed, ends[0], ends[1], trials.unpinned())
            while len(traces) < len(dropped[:most]):
                known = trials.unpinned()
                trace = hunt.trace(dropped[len(traces)])
                if trials.unpinned() != known:
                    # A commit that changed only such a file would leave its blame on the next one.
                    wider = line_between(fixed, ends[0], ends[1], trials.unpinned())
                    if wider != hunt.line:
                        hunt.line = wider
                        continue
                traces.append(trace)
        except Capped as cap:
            if not traces:
                hint = "raise the cap; a search takes fresh trials, about 20 to 60 for a case"
                raise Undecided(f"{cap.message} before a commit was found", hint) from None
            stopped = cap.message
    return Bisection(
        describe(project.repository, ends[0]),
        describe(project.repository, ends[1]),
        hunt.line,
        len(cases),
        traces,
        [case.id for case in dropped[len(traces) :]],
        {sha: error.message for sha, error in hunt.faults.items()},
        {kind: trials.calls[kind] for kind in ("agent", "judge")},
        sorted(trials.unpinned()),
        stopped,
    )


class _Hunt:
    def __init__(self, trials: Trials, line: Line) -> None:
        self.trials, self.line, self.fixed = trials, line, trials.fixed
        self.faults: dict[str, CannotRun] = {}
        self._blamed: Counter[str] = Counter()
        # Commits that gave an answer, and cases that crash at the bad end.
        self._answers: set[str] = set()
        self._crashing: set[str] = set()
        self._all_crash: dict[tuple[str, str], bool] = {}

    def _end_cannot_run(self, sha: str, error: CannotRun) -> Undecided:
        end = "GOOD" if sha == self.line.shas[0] else "BAD"
        return Undecided(f"the agent of {end} ({sha[:7]}) cannot run: {error.message}", error.hint)

    def screen(self, cases: list[Case], trials: int) -> list[Case]:
        """The cases that seem to have dropped, worst first. The search takes its own trials of them."""
        ends = self.line.shas[0], self.line.shas[-1]
        counts = {(sha, case.id): (0, 0) for sha in ends for case in cases}

        def take(sha: str, some: list[Case], trials: int) -> None:
            try:
                results = self.trials.take(sha, some, trials) if some else {}
            except CannotRun as error:
                raise self._end_cannot_run(sha, error) from None
            for name, result in results.items():
                (passed, scored), (more, of) = counts[sha, name], result.tally
                counts[sha, name] = passed + more, scored + of

        def drop(case: Case) -> float:
            return _drop(counts[ends[0], case.id], counts[ends[1], case.id])

        take(ends[1], cases, trials)
        cases = [case for case in cases if _drop((1, 1), counts[ends[1], case.id]) > 0]
        take(ends[0], cases, trials)
        cases = [case for case in cases if drop(case) > 0]
        for sha in ends:
            take(sha, cases, _SECOND_LOOK)
        return sorted((case for case in cases if drop(case) > 0.21), key=lambda case: -drop(case))

    def _others_crash(self, sha: str, case: Case) -> bool:
        if (sha, case.id) not in self._all_crash:
            others = (c for c in self.fixed.cases.values() if c.id != case.id and _runnable(c))
            asked = list(islice((c for c in others if not c.given_json.startswith('{"fields"')), _CONTROLS))
            # Only whether it answers counts, so nothing grades these.
            bare = [other._replace(grading_json='{"checks":[{"regex":"^"}],"judges":[]}') for other in asked]
            results = self.trials.take(sha, bare, 1).values() if bare else ()
            self._all_crash[sha, case.id] = all(result.outcomes == ERROR for result in results)
        return self._all_crash[sha, case.id]

    def _sample(self, sha: str, case: Case, trials: int) -> Tally:
        """A commit that crashes on every case cannot run, unless that is just how the bad end fails."""
        result = self.trials.take(sha, [case], trials)[case.id]
        passed, scored = result.tally
        if result.outcomes.count(ERROR) < scored:
            self._answers.add(sha)
        elif sha == self.line.shas[-1]:
            self._crashing.add(case.id)
        elif sha not in self._answers:
            more = self.trials.take(sha, [case], _SECOND_LOOK)[case.id]
            passed, scored = passed + more.tally[0], scored + more.tally[1]
            if more.outcomes.count(ERROR) < more.tally[1]:
                self._answers.add(sha)
            elif case.id in self._crashing:
                if self._others_crash(sha, case) and not self._others_crash(self.line.shas[-1], case):
                    raise CannotRun(self.trials.reasons[sha, case.id])
            elif self._others_crash(sha, case):
                raise CannotRun(self.trials.reasons[sha, case.id])
        return passed, scored

    def _locate(self, shas: list[str], case: Case) -> Located:
        def sample(position: int, trials: int) -> Tally | None:
            sha = shas[position]
            counts = self._try(sha, case, trials)
            if counts is None and position in (0, len(shas) - 1):
                error = self.faults[sha]
                raise self._end_cannot_run(sha, error) if shas is self.line.shas else error
            return counts

        suspects = {at: self._blamed[sha] for at, sha in enumerate(shas) if sha in self._blamed}
        return locate(len(shas) - 1, sample, suspects)

    def _try(self, sha: str, case: Case, trials: int) -> Tally | None:
        if sha not in self.faults:
            try:
                return self._sample(sha, case, trials)
            except CannotRun as error:
                self.faults[sha] = error
        return None

    def _search(self, line: Line, case: Case) -> tuple[list[str], Located]:
        """The commits that were searched: those with a new pin, unless the case fell between two of them."""
        found = self._locate(line.shas, case)
        if found.verdict == "found" and found.bad - found.good == 1:
            good, bad = (line.chain.index(line.shas[at]) for at in (found.good, found.bad))
            between = line.chain[good:bad]
            sides = found.tallies[found.good], found.tallies[found.bad]
            if between[1:] and fell_already(lambda trials: self._try(between[-1], case, trials), *sides):
                earlier = self._locate(between, case)
                if earlier.verdict != "same":
                    return between, earlier
        return line.shas, found

    def trace(self, case: Case) -> Trace:
        repository = self.fixed.project.repository
        line, merge = self.line, None
        shas, found = self._search(line, case)
        confidence, partial = found.confidence, found.partial
        tried = {shas[at]: counts for at, counts in sorted(found.tallies.items())}
        while found.verdict == "found" and found.bad - found.good == 1:
            culprit = shas[found.bad]
            self._blamed[culprit] += 1
            branch = branch_of(self.fixed, culprit, self.trials.unpinned())
            if branch is None or len(branch.shas) < 2:
                break
            try:
                own, inner = self._search(branch, case)
            except CannotRun:
                break
            # Where the branch was fine, or failed from its start, the merge itself is the answer.
            if inner.verdict != "found" or own[inner.good + 1] == culprit:
                break
            line, shas, found, merge = branch, own, inner, merge or culprit
            confidence, partial = confidence * inner.confidence, partial or inner.partial
            tried |= {
                shas[at]: counts for at, counts in sorted(found.tallies.items()) if shas[at] not in tried
            }
        blamed = shas[found.good + 1 : found.bad + 1] if found.verdict == "found" else []
        return Trace(
            case.id,
            "range" if blamed[1:] else found.verdict,
            [describe(repository, sha) for sha in blamed],
            confidence,
            found.tallies.get(found.good, (0, 0)),
            found.tallies.get(found.bad, (0, 0)),
            self.trials.reasons.get((shas[found.bad], case.id)),
            describe(repository, merge) if merge else None,
            tried,
            partial,
            bool(blamed) and shas is not line.shas,
        )
