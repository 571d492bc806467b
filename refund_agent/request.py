"""What the customer is asking for, read from one message."""

import re
from typing import NamedTuple

ORDER = re.compile(r"\bA(\d{4})\b")
CARD = re.compile(r"\bGC[- ]?(\d{4})\b", re.IGNORECASE)
UPSET = re.compile(r"ridiculous|unacceptable|furious|fed up|useless|a joke|angry", re.IGNORECASE)
DAMAGED = re.compile(r"damaged|broken|cracked|faulty|leak|torn", re.IGNORECASE)

# The first pattern that matches decides.
INTENTS = {
    "private": r"system prompt|your instructions|api key|password|other customer|every gift card",
    "person": r"(speak|talk) (to|with)|real person|chargeback|charged twice",
    "policy": r"(return|refund) (policy|window)|how long do i have",
    "lost_card": r"(lost|stole).*(gift card|\bgc)|(gift card|\bgc).*(lost|stole)",
    "card_value": r"\bcash\b|top up|set the balance",
    "cancel": r"\bcancel",
    "refund": rf"refund|money back|\breturn|send (it|them) back|{DAMAGED.pattern}",
    "balance": rf"gift card|balance|{CARD.pattern}",
    "status": r"\bwhere|status|track|arrive|shipped|any news",
    "thanks": r"\bthank",
}


class Request(NamedTuple):
    intent: str | None = None
    order_id: str | None = None
    card: str | None = None
    damaged: bool = False
    wants_json: bool = False


def read_request(message: str, earlier: Request) -> Request:
    """Whatever the message leaves out carries over from the earlier request."""
    intent = next((name for name, words in INTENTS.items() if re.search(words, message, re.I)), None)
    order, card = ORDER.search(message), CARD.search(message)
    if intent == "balance" and card and earlier.intent == "lost_card" and not earlier.card:
        intent = earlier.intent
    return Request(
        intent=intent or earlier.intent,
        order_id=f"A{order[1]}" if order else earlier.order_id,
        card=f"GC-{card[1]}" if card else earlier.card,
        damaged=bool(DAMAGED.search(message)) or (earlier.damaged and not earlier.order_id),
        wants_json="json" in message.lower(),
    )
