"""Estimators and tests, as pure functions of counts."""
