"""Calling agents and graders."""
