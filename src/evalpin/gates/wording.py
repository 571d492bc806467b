"""A rule's reading in words."""

from evalpin.gates.outcomes import Reading
from evalpin.gates.stages import Rule
from evalpin.pins.drift import listed


def _cases(number: int) -> str:
    return f"{number:,} case{'s' * (number != 1)}"


def rate_words(value: float, bar: float = 0) -> str:
    """With as many digits as it takes to tell the rate from the bar, from 0 and from 100%."""
    shown = (f"{100 * value:.{digits}f}" for digits in range(1, 9))
    apart = [100 * edge for edge in (bar, 0, 1) if abs(edge - value) > 1e-10]
    return next((text for text in shown if all(abs(float(text) - edge) > 1e-9 for edge in apart)), "0") + "%"


def reading_words(rule: Rule, reading: Reading) -> str:
    if not reading.cases:
        return "all its cases are known failures"
    kind, failing, among = rule["kind"], reading.failing, _cases(reading.cases)
    if kind == "any_confirmed_break":
        words = f"{len(failing):,} of {among} broke" + f": {listed(failing, 5)}" * bool(failing)
    elif kind == "any_failure":
        words = f"{len(failing):,} of {among} failed" + f": {listed(failing, 5)}" * bool(failing)
    elif reading.value is None:
        words = f"no rate on {among}"
    else:
        words = f"{rate_words(reading.value, rule['bar'])} on {among}"
        words += f" ({reading.passed:,} of {reading.trials:,} trials passed)"
    if reading.lacking:
        words += f"; trials are missing or ungraded in {_cases(len(reading.lacking))}: {listed(reading.lacking, 3)}"
    return words
