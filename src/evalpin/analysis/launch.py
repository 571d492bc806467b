"""The one way in which a command starts a run."""

from typing import TYPE_CHECKING

from evalpin.calibration.standing import stamp_calibration
from evalpin.pins.agent import AgentCode
from evalpin.pins.suite import Suite
from evalpin.runner.bench import Controls
from evalpin.runner.plan import Plan
from evalpin.runner.run import run_suite
from evalpin.runs.store import Run

if TYPE_CHECKING:
    from evalpin.analysis.harness import Spending


def launch(suite: Suite, plan: Plan, controls: Controls, spending: "Spending | None" = None) -> Run:
    if not AgentCode(suite).kind:
        from evalpin.analysis.harness import Spending, harness_of, run_with_harness

        if settings := harness_of(suite):
            return run_with_harness(suite, settings, plan, controls, spending or Spending())
    return run_suite(suite, plan, controls, stamp_calibration)
