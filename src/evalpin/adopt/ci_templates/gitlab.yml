# Set EVALPIN_SOURCE and the agent's and judges' keys under Settings > CI/CD > Variables.
.%{name}:
  image: python:%{python}
  stage: test
  needs: []
  variables:
    GIT_DEPTH: "0" # the base, release tags and old suites are read from history
  before_script:
    - cd "$CI_PROJECT_DIR/%{folder}"
    - python "$CI_PROJECT_DIR/.gitlab/evalpin/install.py"
    - python "$CI_PROJECT_DIR/.gitlab/evalpin/nightlies.py" gitlab %{name}-nightly
  after_script:
    - cd "$CI_PROJECT_DIR/%{folder}"
    - evalpin export latest --out evals/reports/run.zip || echo "No run was exported."
  artifacts:
    when: always
    access: developer # run.zip holds the agent's outputs
    expire_in: 14 days
    paths:
      - "%{prefix}evals/reports/"
    reports:
      junit: "%{prefix}evals/reports/junit.xml"

%{name}-pull-request:
  extends: .%{name}
  interruptible: true
  timeout: 30m
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    # The first is set only where the pipeline runs on the result of the merge.
    - base="${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}"
    - evalpin gate on_pull_request --base "$base" --junit evals/reports/junit.xml || gate=$?
    # This fails while a weakening is not approved.
    - evalpin verify --base "$base" || verify=$?
    - exit "${gate:-${verify:-0}}"

# Add a schedule for the default branch under Build > Pipeline schedules.
%{name}-nightly:
  extends: .%{name}
  timeout: 3h
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - evalpin gate nightly --junit evals/reports/junit.xml

%{name}-release:
  extends: .%{name}
  timeout: 3h
  rules:
    - if: $CI_COMMIT_TAG =~ /^(v[0-9]|[0-9].*\.[0-9]|release[-_\/])/
  script:
    - evalpin gate on_release --junit evals/reports/junit.xml
