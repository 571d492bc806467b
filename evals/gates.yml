on_pull_request:
  step_checks:
    cases: all
    block_if: any_failure
  golden_cases:
    cases: golden
    block_if: pass_rate < 95%
    block_if: any_critical_case_fails
  judged_smoke:
    sample: 30
    warn_if: faithfulness < 90%
nightly:
  end_to_end: { cases: all, trials: 5, metric: "pass^3", alert: owner }
  full_judged:
    compare_to: last_release
    artifact: changed_cases.md
on_release:
  require: [nightly_green, changed_cases_reviewed]
  online_ab: only_for_flagged_major_changes
