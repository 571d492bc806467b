name: evalpin %{title}

on:
%{triggers}

permissions:
  contents: read
  actions: read # for the nightlies' artifacts

concurrency:
  group: %{name}-${{ github.ref }}
  cancel-in-progress: %{cancel}

jobs:
  %{name}:
    runs-on: ubuntu-latest
    timeout-minutes: %{minutes}
    defaults:
      run:
        shell: bash
        working-directory: "%{folder}"
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # the base, release tags and old suites are read from history
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "%{python}"
      - name: Install
        env:
          EVALPIN_SOURCE: ${{ secrets.EVALPIN_SOURCE || vars.EVALPIN_SOURCE }}
        run: python "$GITHUB_WORKSPACE/.github/evalpin/install.py"
      - name: Import the last nightlies
        env:
          GITHUB_TOKEN: ${{ github.token }}
          DEFAULT_BRANCH: ${{ github.event.repository.default_branch || github.ref_name }}
        run: python "$GITHUB_WORKSPACE/.github/evalpin/nightlies.py" github %{nightly}.yml %{nightly} "$DEFAULT_BRANCH"
      - name: Gate
        id: gate
        env: # add whatever else the agent and the judges need
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: |
%{gate}
      - name: Export the run
        if: ${{ !cancelled() && steps.gate.outcome != 'skipped' }}
        run: evalpin export latest --out evals/reports/run.zip || echo "No run was exported."
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: %{name}
          path: "%{prefix}evals/reports/"
          if-no-files-found: ignore
          overwrite: true
          retention-days: 14
