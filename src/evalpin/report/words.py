"""Figures and names as all reports spell them."""

from evalpin.runs.record import JUDGE, Header, Standing
from evalpin.stats.rates import Tally


def percent(rate: float) -> str:
    """Never 100% or 0% for a rate that is not."""
    text = f"{100 * rate:.1f}%"
    return {"100.0%": ">99.9%", "0.0%": "<0.1%"}.get(text, text) if 0 < rate < 1 else text


def points(delta: float, signed: bool = True) -> str:
    digits = 1 if delta == 0 or abs(delta) >= 0.0005 else 3
    return f"{100 * delta:+.{digits}f}" if signed and delta else f"{100 * abs(delta):.{digits}f}"


def share(counts: Tally) -> str:
    return f"{counts[0]}/{counts[1]}"


def grader_name(grader: str) -> str:
    kind, _, name = grader.partition(":")
    return name if kind == "imported" else f"{kind} {name}"


def run_labels(run: Header) -> str:
    """`agent 2.5.0, suite v37, judge faithfulness-v3`."""
    return labels_between(run, run)


def runs_between(a: Header, b: Header) -> str:
    """Both runs by name, or by id where the name is the same, and their labels."""
    old, new = (a["id"], b["id"]) if a["name"] == b["name"] else (a["name"], b["name"])
    return f"`{old}` → `{new}`: {labels_between(a, b)}"


def labels_between(a: Header, b: Header) -> str:
    """Both sides' labels, each once where it is the same. One name for two hashes gets the hashes too."""

    def moved(old: str | None, new: str | None, old_pin: str, new_pin: str) -> str:
        if old == new:
            return str(old) if old_pin == new_pin else f"{old}@{old_pin[:8]} → {new}@{new_pin[:8]}"
        return f"{old or 'none'} → {new or 'none'}"

    parts = [
        "agent " + moved(a["labels"]["agent"], b["labels"]["agent"], a["pins"]["agent"], b["pins"]["agent"]),
        "suite " + moved(a["labels"]["suite"], b["labels"]["suite"], a["pins"]["suite"], b["pins"]["suite"]),
    ]
    for name in sorted(a["judges"].keys() | b["judges"].keys()):
        pins = (run["judges"][name]["pin"] if name in run["judges"] else "" for run in (a, b))
        parts.append(
            "judge " + moved(a["labels"]["judges"].get(name), b["labels"]["judges"].get(name), *pins)
        )
    return ", ".join(parts)


_UNTRUSTED = {
    "uncalibrated": "it has never been measured against labels",
    "missing": "it has never been measured against labels",
    "stale": "it or its labels changed since its calibration.lock was written",
    "failing": "it does not clear its calibration bars",
}


def standing_caution(name: str, standing: Standing) -> str | None:
    """Why a judge's verdicts cannot be relied on, unless they can."""
    state = standing["state"]
    if state == "calibrated":
        return None
    if state == "waived":
        # Cautions are shown as evalpin's own prose, where a backtick is markup.
        reason = standing.get("reason", "").replace("`", "'")
        return f"WAIVED calibration of judge `{name}`, until {standing.get('until')}: `{reason}`. It cannot block."
    mark = {"stale": "STALE calibration of", "failing": "FAILING calibration of"}.get(state, "UNCALIBRATED")
    return f"{mark} judge `{name}`: {_UNTRUSTED.get(state, state)}, so it cannot block."


def _models(run: Header) -> dict[str, list[str]]:
    return {name: used["models"] for name, used in run["usage"].items() if used.get("models")}


def _named(models: list[str]) -> str:
    return ", ".join(f"`{model.replace('`', '')}`" for model in models)


def _caller(name: str) -> str:
    return f"judge `{name.removeprefix(JUDGE)}`" if name.startswith(JUDGE) else "the agent"


def _pins_of(run: Header, name: str) -> object:
    if not name.startswith(JUDGE):
        return run["pins"]["agent"]
    return (
        run["judges"][name.removeprefix(JUDGE)]["pin"] if name.removeprefix(JUDGE) in run["judges"] else None
    )


def cautions(run: Header) -> list[str]:
    """What a reader must know before trusting any figure of this run."""
    found = []
    if run["selection"]["partial"]:
        selection = run["selection"]
        what = ", ".join(selection["pick"]) or selection.get("stage") or "some cases or judges left out"
        what = "shard {}/{}".format(*selection["shard"]) if "shard" in selection else what
        found.append(f"PARTIAL run ({what}): not the whole suite's score.")
    if not run["locked"]:
        found.append(
            "UNLOCKED: the suite differed from pins.lock, so no gate accepts this run. Run `evalpin lock`."
        )
    if not run["agent"]["verified"]:
        found.append("UNVERIFIED agent pin: nothing tells which version of the service answered.")
    for name, judge in sorted(run["judges"].items()):
        if "calibration" in judge and (caution := standing_caution(name, judge["calibration"])):
            found.append(caution)
    return found + run["notes"]


def cautions_between(a: Header, b: Header) -> list[str]:
    """Both runs' cautions, each once, and any model that changed where no pin shows it."""
    old, new = cautions(a), cautions(b)
    found = [f"Run `{a['name']}`: {text}" for text in old if text not in new]
    found += [text if text in old else f"Run `{b['name']}`: {text}" for text in new]
    before, after = _models(a), _models(b)
    return found + [
        f"MODEL changed behind an unchanged pin: {_caller(name)} was answered by {_named(before[name])}, "
        f"then by {_named(after[name])}."
        for name in sorted(before.keys() & after.keys())
        if before[name] != after[name] and _pins_of(a, name) == _pins_of(b, name)
    ]
