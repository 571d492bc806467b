# In every stage, a critical case that crashes or fails a check blocks.
on_pull_request:
  all_cases:
    block_if: any_confirmed_break  # it always passed on the base, and now always fails
    # judges: all  # count their verdicts as well as the checks
nightly:
  end_to_end:
    trials: 5
    compare_to: last_release
    artifact: changed_cases.md
on_release:
  require: [nightly_green, changed_cases_reviewed]
  online_ab: only_for_flagged_major_changes
