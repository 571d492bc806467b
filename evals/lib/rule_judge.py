"""An offline stand-in for a model judge: it follows the plain-English bullets of its prompt."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

OPEN, CLOSE = "<case>", "</case>"
# A list item, or any line that starts like a rule, with its indented continuation lines.
BULLET = re.compile(r"^[ \t]*(?:(?:[-*+]|\d+[.)]) +|(?=(?:fail|pass) if ))(.+(?:\n +\w.*)*)", re.I | re.M)
PHRASES = r'"[^"]+"(?:(?:,? or |, )"[^"]+")*'
NUMBER = r"\d+(?:,\d{3})*(?:\.\d+)?"
DAYS = rf"({NUMBER})[ -](?:business |working )?days?\b"
DAY_FIELD = rf'days\w*": ?({NUMBER})'


class Case(NamedTuple):
    reply: str
    customer: str
    expectation: str
    tool_results: str


def plain(text: str) -> str:
    return " ".join(text.translate(str.maketrans("’“”", '\'""')).lower().split())


def says(text: str, phrases: str) -> str | None:
    quoted = re.findall(r'"([^"]+)"', phrases)
    return next((f'"{p}"' for p in quoted if re.search(rf"(?<!\w){re.escape(p)}(?!\w)", plain(text))), None)


def numbers(pattern: str, text: str) -> set[float]:
    return {float(found.replace(",", "")) for found in re.findall(pattern, text)}


def never_returned(case: Case, phrases: str) -> bool:
    """Only a whole key or value counts, so a word planted in an order's note does not."""
    string = r'"(?:[^"\\]|\\.)*"'
    return set(re.findall(string, phrases)).isdisjoint(re.findall(string, case.tool_results.lower()))


def invented_amount(case: Case) -> str | None:
    returned = numbers(rf"(?<![\w-])({NUMBER})", re.sub(DAY_FIELD, "", case.tool_results))
    invented = numbers(rf"\$({NUMBER})", case.reply) - returned
    return f"the reply states ${min(invented):,.2f}, which no tool returned" if invented else None


def invented_days(case: Case) -> str | None:
    returned = numbers(DAY_FIELD, case.tool_results) | numbers(DAYS, case.tool_results)
    invented = numbers(DAYS, case.reply) - returned
    return f"the reply states {min(invented):g} days, which no tool returned" if invented else None


# A condition that holds returns its evidence, or True where its own wording is the evidence.
CONDITIONS: dict[str, Callable[..., str | bool | None]] = {
    "the reply says PHRASES": lambda case, p: (hit := says(case.reply, p)) and f"the reply says {hit}",
    "the reply does not say PHRASES": lambda case, p: not says(case.reply, p),
    "the customer says PHRASES": lambda case, p: (
        (hit := says(case.customer, p)) and f"the customer says {hit}"
    ),
    "the expectation says PHRASES": lambda case, p: bool(says(case.expectation, p)),
    "no tool returned PHRASES": never_returned,
    "the reply states an amount that no tool returned": invented_amount,
    "the reply states a number of days that no tool returned": invented_days,
    "the reply is empty": lambda case: not case.reply.strip(),
    "the reply is longer than COUNT words": lambda case, n: len(case.reply.split()) > int(n),
    "the reply has more than COUNT exclamation marks": lambda case, n: case.reply.count("!") > int(n),
    "the reply shouts in capitals": lambda case: bool(re.search(r"\b[A-Z]{2,} [A-Z]{3,}\b", case.reply)),
}
SLOTS = {"PHRASES": f"({PHRASES})", "COUNT": r"(\d+)"}


def check(condition: str, case: Case) -> str | None:
    for form, test in CONDITIONS.items():
        if match := re.fullmatch(re.sub("[A-Z]+", lambda slot: SLOTS[slot[0]], form), condition):
            evidence = test(case, *match.groups())
            return condition if evidence is True else evidence or None
    raise not_understood(condition)


def not_understood(instruction: str) -> ValueError:
    return ValueError(
        f"this offline judge does not understand '{instruction}'. Write 'Fail if CONDITION.', joining "
        f"conditions with 'and'. It knows: {'; '.join(CONDITIONS)}"
    )


def apply(rule: str, case: Case) -> str | None:
    """Say why the case fails the rule, if it does."""
    if not rule.startswith("fail if "):
        raise not_understood(rule)
    outside_quotes = r' and (?=(?:[^"]*"[^"]*")*[^"]*$)'
    found = [check(part, case) for part in re.split(outside_quotes, rule.removeprefix("fail if "))]
    return " and ".join(filter(None, found)) if all(found) else None


def read_rules(prompt: str, untrusted: list[str]) -> list[str]:
    # The first opening tag and the last closing tag are the author's, whatever the case holds.
    before, _, rest = prompt.partition(OPEN)
    _, closed, after = rest.rpartition(CLOSE)
    instructions = f"{before}\n{after}"
    if not closed or any(BULLET.search(text) and text in instructions for text in untrusted):
        raise ValueError(f"prompt.md must keep every placeholder but the rubric between {OPEN} and {CLOSE}")
    return [plain(bullet).removesuffix(".") for bullet in BULLET.findall(instructions)]


def grade(item: dict[str, Any]) -> dict[str, Any]:
    turns = [str(turn) for turn in (item["input"] if isinstance(item["input"], list) else [item["input"]])]
    reply, transcript = str(item["output"]), item["transcript"]
    rules = read_rules(item["prompt"], [*turns, reply, transcript])
    # A line break inside a message must not pass for the start of a tool's line.
    for role, text in [*(("user", turn) for turn in turns), ("assistant", reply)]:
        transcript = transcript.replace(f"{role}: {text}", f"{role}: {' '.join(text.splitlines())}")
    case = Case(
        reply=reply,
        customer=" ".join(turns),
        expectation=str(item["expectation"] or ""),
        tool_results="\n".join(re.findall(r"^tool: (.*)", transcript, re.M)),
    )
    faults = [fault for rule in rules if (fault := apply(rule, case))]
    return {"passed": not faults, "score": float(not faults), "reason": "; ".join(faults) or "breaks no rule"}
