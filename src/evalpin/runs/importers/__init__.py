"""Readers of other tools' result files."""

from evalpin.runs.importers.detect import read_results
from evalpin.runs.importers.results import Grade, Options, Outcome, Results, Trial

__all__ = ["Grade", "Options", "Outcome", "Results", "Trial", "read_results"]
