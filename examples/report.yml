# Copy to .github/workflows/. Every weekday this updates the live tests, applies what the settings
# allow, and posts the report as the run's summary.
name: Skill report

on:
  schedule:
    - cron: "17 6 * * 1-5"
  workflow_dispatch:

permissions:
  contents: read

concurrency: skillcull

jobs:
  report:
    # `cycle` publishes to the ledger, so run where your agents' SKILLCULL_HOME is.
    runs-on: self-hosted
    timeout-minutes: 15
    env:
      SKILLCULL_HOME: ${{ vars.SKILLCULL_HOME }}
      # The directories that your agents are served from: decisions are keyed by skill directory.
      SKILLCULL_SKILLS: ${{ vars.SKILLCULL_SKILLS }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.SKILLCULL_REPOSITORY }} # OWNER/NAME of your copy of skillcull
          path: .skillcull-source
      - name: Install skillcull
        run: |
          python3 -m venv "$RUNNER_TEMP/skillcull"
          "$RUNNER_TEMP/skillcull/bin/pip" install --quiet ./.skillcull-source
          echo "$RUNNER_TEMP/skillcull/bin" >> "$GITHUB_PATH"
      - name: Update live tests
        run: skillcull cycle
      - name: Report
        run: >
          skillcull report --markdown --html report.html
          --fail-on retire --fail-on contract --fail-on alert
          >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: skill-report
          path: report.html
