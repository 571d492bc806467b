"""Digests, the lock, and what differs from it."""
