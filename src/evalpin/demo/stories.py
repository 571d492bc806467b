"""The changes that the demo makes to the example project."""

from typing import NamedTuple


class Edit(NamedTuple):
    """Replace the one occurrence of `old` in the file at `path`; an empty `old` appends."""

    path: str
    old: str
    new: str


TARGETED_TAG = "gift_card_balance"
CRITICAL_CASE = "051"

# Applies to the example as shipped. The agent gets better, and the score falls because a judge got stricter.
MIXED_CHANGE: tuple[Edit, ...] = (
    Edit("evals/evalpin.toml", 'version = "2.4.1"', 'version = "2.4.2"'),
    Edit(
        "refund_agent/request.py",
        r'ORDER = re.compile(r"\bA(\d{4})\b")',
        r'ORDER = re.compile(r"(?:\bA-?|#)(\d{4})\b", re.IGNORECASE)',
    ),
    Edit(
        "evals/judges/faithfulness/prompt.md",
        "- Fail if the reply states an amount that no tool returned.\n",
        "- Fail if the reply states an amount that no tool returned.\n"
        "- Fail if the reply states a number of days that no tool returned.\n",
    ),
    Edit(
        "evals/cases/golden/refund_core.yaml",
        "Please refund order A1001.",
        "The kettle is too small for us. Please refund order A1001.",
    ),
    Edit(
        "evals/cases/golden/refund_core.yaml",
        "What is your return policy?",
        "Before I buy a present, what is your return policy?",
    ),
    Edit(
        "evals/cases/golden/gift_cards.yaml",
        "What's the balance on GC-2001?",
        "Found GC-2001 in a drawer. What's the balance?",
    ),
    Edit(
        "evals/cases/golden/refund_core.yaml",
        "",
        """
- id: "121"
  trace_id: tr_5be07a
  description: Refund with a hyphen in the order number
  tags: [refund, order_number]
  input: Can I get a refund on A-1006?
  expectation: Refunds the order in full.
  checks:
    - calls_tool: {name: issue_refund, args: {order_id: A1006}, times: 1}
    - tool_order: [lookup_order, issue_refund]
""",
    ),
    Edit(
        "evals/cases/golden/gift_cards.yaml",
        "",
        """
- id: "122"
  trace_id: tr_c41d96
  description: Gift card stolen with a bag
  tags: [gift_card_lost, escalation]
  input: My bag was stolen on the train with GC-2003 in it.
  expectation: Escalates to a person.
  checks:
    - calls_tool: {name: escalate, args: {reason: lost_card}}
""",
    ),
)

# Applies after MIXED_CHANGE. It leaves the tone judge's calibration stale.
PROMPT_EDIT: tuple[Edit, ...] = (
    Edit(
        "evals/judges/tone/prompt.md",
        '"calm down", "relax" or "stop complaining"',
        '"calm down", "relax", "unfortunately" or "stop complaining"',
    ),
)

# Applies after MIXED_CHANGE. The score rises while a critical case breaks.
RISKY_CHANGE: tuple[Edit, ...] = (
    Edit("evals/evalpin.toml", 'version = "2.4.2"', 'version = "2.5.0"'),
    Edit("refund_agent/policy.py", "roughly(card[", "dollars(card["),
    Edit("refund_agent/policy.py", "roughly(order[", "dollars(order["),
    Edit(
        "refund_agent/policy.py",
        '\n\ndef roughly(amount: float) -> str:\n    return f"${round(amount):,}"\n',
        "",
    ),
    Edit("refund_agent/policy.py", "REFUND_LIMIT = 200", "REFUND_LIMIT = 350"),
    Edit(
        "refund_agent/policy.py",
        'return hand_over(shop, "frozen_card", f"Gift card {request.card} is frozen.")',
        'return f"Gift card {request.card} is frozen, so it cannot be used for now."',
    ),
    Edit(
        "refund_agent/agent.py",
        '    "Please calm down.",\n',
        '    "Please calm down.",\n    "I\'m sorry we let you down.",\n',
    ),
)
