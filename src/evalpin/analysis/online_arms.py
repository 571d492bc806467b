"""Two arms of an online experiment, compared unpaired."""

from collections.abc import Callable
from statistics import fmean

from evalpin.analysis.compare import Comparison
from evalpin.analysis.online import ArmFigures, Contrast, Metric, Offline, OnlineResult, Verdict
from evalpin.analysis.online_traffic import Arm, Row
from evalpin.errors import EvalpinError, Undecided
from evalpin.runs.stamp import now
from evalpin.stats.unpaired import two_means, two_rates

ALPHA = 0.05
# Rows without a verdict may be the bad ones, so only a few can be left out.
MOST_UNJUDGED = 0.05


def require_offline_win(result: Comparison) -> Offline:
    a, b = result.a.record, result.b.record
    see = f"see `evalpin compare {a['id']} {b['id']}`"
    lost = f"run `{b['name']}` did not win offline"
    for run in (a, b):
        if not run["locked"]:
            raise EvalpinError(
                f"run `{run['name']}` was made on an unlocked suite",
                hint="run `evalpin lock`, then run it again",
            )
    if b["selection"]["partial"] or a["selection"]["partial"]:
        raise EvalpinError(
            "a run of a part of the suite cannot win offline", hint="name runs of the whole suite"
        )
    if not b["judges"]:
        raise EvalpinError(
            "the suite has no judge that could grade traffic", hint="add one under evals/judges/"
        )
    if result.veto:
        raise EvalpinError(f"{lost}: critical case `{result.critical.vetoes[0].id}` vetoes it", hint=see)
    if result.undecided or not (move := result.move):
        raise Undecided(f"the offline comparison of `{a['name']}` and `{b['name']}` is undecided", hint=see)
    if a["pins"]["agent"] == b["pins"]["agent"] and b["agent"]["verified"]:
        raise EvalpinError(
            f"{lost}: it has the same agent as `{a['name']}`", hint="name the control's run with --base"
        )
    if move.delta <= 0 or not move.real:
        cause = "its gain is within re-run noise" if move.delta > 0 else "its score is no higher"
        raise EvalpinError(f"{lost}: {cause}", hint=see)
    return {"baseline": a["id"], "candidate": b["id"], "delta": move.delta, "p_value": move.p_value}


def _require_independent(control: Arm, candidate: Arm) -> None:
    if control.digest == candidate.digest:
        raise EvalpinError(
            f"{control.path} and {candidate.path} hold the same rows", hint="give one file an arm"
        )
    if any(row.user is not None for arm in (control, candidate) for row in arm.rows):
        for arm in (control, candidate):
            if nameless := next((row for row in arm.rows if row.user is None), None):
                raise EvalpinError(
                    f"{arm.path}:{nameless.line}: the row has no `user`, and others do",
                    hint="name one on every row",
                )
        users = {row.user for row in control.rows}
        if shared := next((row for row in candidate.rows if row.user in users), None):
            raise EvalpinError(
                f"{candidate.path}:{shared.line}: user `{shared.user}` is in both arms",
                hint="assign each user to one arm",
            )


def _units(arm: Arm, value: Callable[[Row], float | None]) -> list[float]:
    """A value for each independent unit: a user's mean where rows name users, else a row's own."""
    units: dict[object, list[float]] = {}
    for at, row in enumerate(arm.rows):
        if (found := value(row)) is not None:
            units.setdefault(row.user or at, []).append(found)
    return [fmean(values) for values in units.values()]


def _contrast(control: Arm, candidate: Arm, value: Callable[[Row], float | None]) -> Contrast:
    a, b = _units(control, value), _units(candidate, value)
    binary = {*a, *b} <= {0.0, 1.0}
    found = two_rates((a.count(1), len(a)), (b.count(1), len(b))) if binary else two_means(a, b)
    return {
        "control": fmean(a),
        "candidate": fmean(b),
        "sizes": [len(a), len(b)],
        "delta": fmean(b) - fmean(a),
        "low": found.low if found else None,
        "high": found.high if found else None,
        "p_value": found.p_value if found else None,
    }


def direction(contrast: Contrast, lower_is_better: bool = False) -> int:
    """1 where the candidate is better by more than noise, -1 where it is worse, else 0."""
    if contrast["p_value"] is None or contrast["p_value"] > ALPHA:
        return 0
    return 1 if (contrast["delta"] > 0) != lower_is_better else -1


def _figures(arm: Arm) -> ArmFigures:
    verdicts = [row.passed for row in arm.rows]
    return {
        "digest": arm.digest,
        "passed": verdicts.count(True),
        "judged": len(verdicts) - verdicts.count(None),
        "unjudged": verdicts.count(None),
        "users": len({row.user for row in arm.rows} - {None}) or None,
    }


def _decide(arms: list[ArmFigures], judged: Contrast, metric: Metric | None) -> tuple[Verdict, str]:
    if any(arm["unjudged"] > MOST_UNJUDGED * (arm["judged"] + arm["unjudged"]) for arm in arms):
        return "undecided", f"more than {MOST_UNJUDGED:.0%} of an arm's rows have no verdict"
    if side := direction(judged):
        return ("won", "the judged rate is higher") if side > 0 else ("lost", "the judged rate is lower")
    if metric is None:
        return "undecided", "the judged rates are within noise, and no metric was named to break the tie"
    if side := direction(metric, metric["lower_is_better"]):
        tie = f"the judged rates are within noise, and {metric['name']} is"
        return ("won", f"{tie} better") if side > 0 else ("lost", f"{tie} worse")
    return "undecided", f"the judged rates and {metric['name']} are within noise"


def compare_arms(
    offline: Comparison, control: Arm, candidate: Arm, metric: str | None, lower_is_better: bool
) -> OnlineResult:
    """The judged rate decides; `metric` breaks a tie."""
    won_offline = require_offline_win(offline)
    _require_independent(control, candidate)
    judged = _contrast(control, candidate, lambda row: row.passed)
    tie_break: Metric | None = None
    if metric:
        measured = _contrast(control, candidate, lambda row: row.metric)
        tie_break = {"name": metric, "lower_is_better": lower_is_better, **measured}
    arms = [_figures(control), _figures(candidate)]
    verdict, reason = _decide(arms, judged, tie_break)
    return {
        "format": 1,
        "created": now(),
        "verdict": verdict,
        "reason": reason,
        "pins": offline.b.record["pins"],
        "control_pins": offline.a.record["pins"],
        "offline": won_offline,
        "control": arms[0],
        "candidate": arms[1],
        "judged": judged,
        "metric": tie_break,
    }
