- id: evalpin
  name: evalpin
  description: Stop a commit, merge or push that leaves a stale lock or an uncalibrated judge.
  entry: evalpin-hook framework
  language: python
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  # pre-commit passes no deleted file, and would skip a commit that only deletes.
  always_run: true
  require_serial: true
  minimum_pre_commit_version: "3.2.0"
