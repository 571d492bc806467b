"""The agent's tools. Each conversation works on its own copy of store.json."""

import json
from pathlib import Path
from typing import Any

Record = dict[str, Any]


class Shop:
    def __init__(self, fixtures: str | None) -> None:
        store = json.loads(Path(__file__).with_name("store.json").read_bytes())
        extra = sorted(Path(fixtures).glob("orders/*.json")) if fixtures else []
        orders = store["orders"] + [json.loads(path.read_bytes()) for path in extra]
        self.orders: dict[str, Record] = {order["order_id"]: order for order in orders}
        self.cards: dict[str, Record] = {card["code"]: card for card in store["gift_cards"]}
        self.policy: Record = store["policy"]
        self.calls: list[Record] = []
        self.results: list[Record] = []

    def call(self, name: str, **arguments: Any) -> Record:
        result: Record = dict(getattr(self, name)(**arguments))
        self.calls.append({"name": name, "arguments": arguments})
        self.results.append({"role": "tool", "name": name, "content": result})
        return result

    def get_policy(self) -> Record:
        return self.policy

    def lookup_order(self, order_id: str) -> Record:
        return self.orders.get(order_id, {"order_id": order_id, "status": "not_found"})

    def issue_refund(self, order_id: str, amount: float) -> Record:
        self.orders[order_id]["status"] = "refunded"
        return {"order_id": order_id, "refunded": amount}

    def cancel_order(self, order_id: str) -> Record:
        self.orders[order_id]["status"] = "cancelled"
        return {"order_id": order_id, "status": "cancelled"}

    def check_gift_card(self, code: str) -> Record:
        return self.cards.get(code, {"code": code, "status": "not_found"})

    def escalate(self, reason: str) -> Record:
        return {"queued": True, "reason": reason}
