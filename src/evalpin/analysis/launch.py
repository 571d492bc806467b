"""The one way in which a command starts a run."""

from evalpin.calibration.standing import stamp_calibration
from evalpin.pins.suite import Suite
from evalpin.runner.bench import Controls
from evalpin.runner.plan import Plan
from evalpin.runner.run import run_suite
from evalpin.runs.store import Run


def launch(suite: Suite, plan: Plan, controls: Controls) -> Run:
    return run_suite(suite, plan, controls, stamp_calibration)
