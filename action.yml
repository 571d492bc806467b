name: evalpin gate
description: Run a stage of evals/gates.yml and keep its reports and run as an artifact.

inputs:
  stage:
    description: The stage of evals/gates.yml.
    default: on_pull_request
  base:
    description: The revision whose gates and baseline apply. On a pull request the default is its base.
    default: ""
  working-directory:
    description: The folder that holds evals/, from the top of the repository.
    default: "."
  install:
    description: Install this action's evalpin and the project's dependencies. Say false if an earlier step did.
    default: "true"
  artifact:
    description: The name of the artifact that this job uploads. The default is evalpin-STAGE.
    default: ""
  nightly-workflow:
    description: The file name of the workflow whose runs serve as baselines. Empty for none.
    default: evalpin-nightly.yml
  nightly-artifact:
    description: The name of the artifact that it uploads.
    default: evalpin-nightly
  token:
    description: A token that may read the repository's actions.
    default: ${{ github.token }}

outputs:
  status:
    description: The gate's exit status, or else that of `verify --base`. 0 passed or warned, 1 blocked, 2 bad input, 3 undecided.
    value: ${{ steps.gate.outputs.status }}

runs:
  using: composite
  steps:
    - name: Install
      if: inputs.install == 'true'
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: EVALPIN_SOURCE="$GITHUB_ACTION_PATH" python "$GITHUB_ACTION_PATH/src/evalpin/adopt/ci_templates/install.py"
    - name: Import the last nightlies
      if: inputs.nightly-workflow != ''
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        EVALPIN_WORKFLOW: ${{ inputs.nightly-workflow }}
        EVALPIN_ARTIFACT: ${{ inputs.nightly-artifact }}
        DEFAULT_BRANCH: ${{ github.event.repository.default_branch || github.ref_name }}
      run: >-
        python "$GITHUB_ACTION_PATH/src/evalpin/adopt/ci_templates/nightlies.py"
        github "$EVALPIN_WORKFLOW" "$EVALPIN_ARTIFACT" "$DEFAULT_BRANCH"
    - name: Gate
      id: gate
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        EVALPIN_STAGE: ${{ inputs.stage }}
        EVALPIN_BASE: ${{ inputs.base }}
      run: |
        base=$EVALPIN_BASE
        if [ -z "$base" ] && [ -n "${GITHUB_BASE_REF:-}" ]; then
          if ! base=$(git merge-base HEAD "refs/remotes/origin/$GITHUB_BASE_REF"); then
            echo "error: the pull request's base is not in this checkout; give actions/checkout 'fetch-depth: 0'" >&2
            echo "status=3" >> "$GITHUB_OUTPUT"
            exit 3
          fi
        fi
        status=0
        evalpin gate ${base:+"--base=$base"} --junit evals/reports/junit.xml -- "$EVALPIN_STAGE" || status=$?
        if [ -n "$base" ]; then
          evalpin verify "--base=$base" || status=$((status ? status : $?))
        fi
        echo "status=$status" >> "$GITHUB_OUTPUT"
        evalpin export latest --out evals/reports/run.zip || echo "No run was exported."
        exit "$status"
    - uses: actions/upload-artifact@v6
      if: ${{ !cancelled() }}
      with:
        name: ${{ inputs.artifact || format('evalpin-{0}', inputs.stage) }}
        path: ${{ inputs.working-directory }}/evals/reports/
        if-no-files-found: ignore
        overwrite: true
        retention-days: 14
