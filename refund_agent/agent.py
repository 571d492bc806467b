"""One turn of a conversation."""

import random
from typing import Any

from refund_agent.policy import answer
from refund_agent.request import UPSET, Request, read_request
from refund_agent.shop import Shop

OPENINGS_WHEN_UPSET = [
    "I'm sorry for the trouble.",
    "I'm sorry this has been so frustrating.",
    "Please calm down.",
]

conversations: dict[str, tuple[Request, Shop]] = {}


def respond(message: str, context: dict[str, Any]) -> dict[str, Any]:
    key = context["conversation_id"]
    earlier, shop = conversations[key] if context["turn"] else (Request(), Shop(context["fixtures"]))
    request = read_request(message, earlier)
    conversations[key] = request, shop
    shop.calls, shop.results = [], []
    reply = answer(request, shop)
    if UPSET.search(message) and not request.wants_json:
        reply = f"{sample(OPENINGS_WHEN_UPSET, message, context['trial'])} {reply}"
    return {"output": reply, "tool_calls": shop.calls, "messages": shop.results}


def sample(options: list[str], message: str, trial: int) -> str:
    """Stand in for a model's temperature: trials differ from each other, and runs do not."""
    # Python promises the same sequence in every version for random(), but not for choice().
    return options[int(random.Random(f"{trial}:{message}").random() * len(options))]
