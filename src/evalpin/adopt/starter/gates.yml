on_pull_request:
  all_cases:
    block_if: any_confirmed_break
nightly:
  end_to_end:
    trials: 5
    compare_to: last_release
    artifact: changed_cases.md
on_release:
  require: [nightly_green, changed_cases_reviewed]
