"""A rule as it is typed."""

import re
from decimal import Decimal
from typing import Any

from evalpin.errors import EvalpinError
from evalpin.files.shapes import suggest
from evalpin.files.text import fold
from evalpin.gates.stages import EVENTS, Rule

MAX_TRIALS = 10_000
_COMPARISON = re.compile(r"([^<>=≤≥!]+?)\s*([<>=≤≥!]+)\s*(.*)", re.DOTALL)
_BAR = re.compile(r"(\d{1,9}(?:[.,]\d{1,12})?|\.\d{1,12})\s*(%?)")


def parse_rule(text: str, level: Any, place: str, line: int) -> Rule:
    text = " ".join(text.split())
    rule = Rule(kind="", text=text, line=line, level=level, judge="", k=1, bar=0.0, inclusive=False)

    def refuse(cause: str, hint: str) -> EvalpinError:
        return EvalpinError(f"{place}: {cause}", hint=hint)

    comparison = _COMPARISON.fullmatch(text)
    if level == "show":
        if comparison or fold(text) in EVENTS:
            raise refuse(f"`{text}` is a rule, not a metric", "put it after `block_if:` or `warn_if:`")
        return _about(rule, text, place)
    if not comparison:
        if fold(text) in EVENTS:
            rule["kind"] = fold(text)
            return rule
        raise refuse(
            f"`{text[:80]}` is not a known rule", suggest(text, [*EVENTS, "pass_rate < 95%", "JUDGE < 90%"])
        )
    subject, sign, bar = comparison.groups()
    if sign not in ("<", "<=", "≤"):
        raise refuse(f"`{text}`: a rule fires when a rate is below its bar", f"write `{subject} < {bar}`")
    if fold(subject) in EVENTS:
        raise refuse(f"`{subject}` takes no bar", f"write only `{fold(subject)}`")
    number = _BAR.fullmatch(bar)
    if not number:
        raise refuse(f"`{bar[:80]}` is not a rate", "write it as 95% or 0.95, and one rule a line")
    value = Decimal(number[1].replace(",", ".")) / (100 if number[2] else 1)
    if value > 1:
        raise refuse(f"the bar `{bar}` is above 100%", "write it as 95% or 0.95")
    rule["bar"], rule["inclusive"] = float(value), sign != "<"
    if value == rule["inclusive"]:
        raise refuse(f"`{text}` would {'always' if value else 'never'} fire", "correct the bar")
    return _about(rule, subject, place)


def _about(rule: Rule, subject: str, place: str) -> Rule:
    if repeated := re.fullmatch(r"(pass) ?([\^@]) ?(.*)", subject.lower()):
        k = repeated[3]
        if not (k.isdecimal() and len(k) < 6 and 1 <= int(k) <= MAX_TRIALS):
            raise EvalpinError(f"{place}: `{subject}` needs a number of trials", hint="write it as `pass^3`")
        rule["kind"], rule["k"] = repeated[1] + repeated[2], int(k)
    elif fold(subject) in ("pass_rate", "score"):
        rule["kind"] = fold(subject)
    else:
        rule["kind"], rule["judge"] = "judge", subject.removeprefix("judge:").strip()
    return rule
