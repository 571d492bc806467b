"""A small support agent for an imaginary shop: refunds, order status and gift cards."""

from refund_agent.agent import respond

__all__ = ["respond"]
