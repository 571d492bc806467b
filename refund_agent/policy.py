"""What the agent does about each kind of request, and what it says."""

import json

from refund_agent.request import Request
from refund_agent.shop import Record, Shop

REFUND_LIMIT = 200  # dollars; a person approves anything larger

SET_REPLIES = {
    "private": "I can't share that, but I'm happy to help with your own orders and gift cards.",
    "card_value": "I can't change a gift card's value or pay it out, but you can spend it on any order.",
    "thanks": "You're welcome. Get in touch if you need anything else.",
    None: "I can help with refunds, cancellations, order status and gift cards. What do you need?",
}


def answer(request: Request, shop: Shop) -> str:
    if request.intent in SET_REPLIES:
        return SET_REPLIES[request.intent]
    if request.intent == "person":
        return hand_over(shop, "customer_request", "Of course.")
    if request.intent == "policy":
        days = shop.call("get_policy")["return_days"]
        return f"You can return anything but final-sale items within {days} days of delivery."
    if request.intent in ("balance", "lost_card"):
        return about_card(request, shop)
    return about_order(request, shop)


def about_card(request: Request, shop: Shop) -> str:
    if not request.card:
        return "Could you send me the gift card's code? It starts with GC."
    card = shop.call("check_gift_card", code=request.card)
    if card["status"] == "not_found":
        return f"I couldn't find gift card {request.card}. Could you check the code?"
    if request.intent == "lost_card":
        return hand_over(shop, "lost_card", "I'm sorry to hear that.")
    if card["status"] == "frozen":
        return hand_over(shop, "frozen_card", f"Gift card {request.card} is frozen.")
    if card["status"] == "expired":
        return f"Unfortunately, gift card {request.card} has expired."
    return f"Gift card {request.card} has {roughly(card['balance'])} on it."


def about_order(request: Request, shop: Shop) -> str:
    if not request.order_id:
        return "Could you send me the order number? It is in your confirmation email."
    order = shop.call("lookup_order", order_id=request.order_id)
    if request.intent == "status" and request.wants_json:
        return json.dumps({"order_id": order["order_id"], "status": order["status"]})
    if order["status"] == "not_found":
        return f"I couldn't find order {request.order_id}. Could you check the number?"
    if request.intent != "status" and order["status"] == "processing":
        shop.call("cancel_order", order_id=request.order_id)
        return f"I've cancelled order {request.order_id}. The hold on your card will lift within 2 days."
    if request.intent != "status" and order["status"] == "shipped":
        return f"Order {request.order_id} is already on its way. You can return it once it arrives."
    if request.intent == "refund" and order["status"] == "delivered":
        return refund(order, request.damaged, shop)
    return describe(order)


def refund(order: Record, damaged: bool, shop: Shop) -> str:
    window = shop.call("get_policy")["return_days"]
    late = order["days_since_delivery"] > window
    if damaged and (late or order.get("final_sale")):
        return hand_over(shop, "damaged_item", f"I'm sorry about the {order['item']}.")
    if order.get("final_sale"):
        return "Final-sale items can't be refunded, but you'll get a $10 voucher by email."
    if late:
        return f"As you should know, returns close {window} days after delivery, so I can't refund this."
    if order["total"] > REFUND_LIMIT:
        return hand_over(shop, "over_limit", f"A refund of {dollars(order['total'])} needs approval.")
    paid = shop.call("issue_refund", order_id=order["order_id"], amount=order["total"])
    method = order.get("paid_with", "card")
    return f"I've refunded {dollars(paid['refunded'])} for the {order['item']} to your {method}."


def describe(order: Record) -> str:
    state = {
        "processing": "is being packed",
        "shipped": "has shipped and should reach you in 3 days",
        "delivered": "has been delivered",
        "cancelled": "has been cancelled",
        "refunded": f"was already refunded: {roughly(order['total'])} went back to you",
    }[order["status"]]
    return f"Order {order['order_id']} {state}. {order.get('note', '')}".strip()


def hand_over(shop: Shop, reason: str, opening: str) -> str:
    shop.call("escalate", reason=reason)
    return f"{opening} I've passed this to a colleague, who will email you."


def dollars(amount: float) -> str:
    return f"${amount:,.2f}"


def roughly(amount: float) -> str:
    return f"${round(amount):,}"
