# Copy to .github/workflows/. This fails a pull request that makes a skill worse on its own cases.
name: Skill canary

on:
  pull_request:
    paths: ["skills/release-notes/**", "!skills/release-notes/evals/**"]

permissions:
  contents: read

jobs:
  canary:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    env:
      SKILL: skills/release-notes
      SKILLCULL_HOME: ${{ github.workspace }}/.skillcull
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2 # HEAD is the pull request's merge commit, and HEAD~1 is its base
          persist-credentials: false
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.SKILLCULL_REPOSITORY }} # OWNER/NAME of your copy of skillcull
          path: .skillcull-source
          persist-credentials: false
      - name: Install
        run: |
          sudo apt-get update -qq && sudo apt-get install -y -qq bubblewrap
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          npm install -g @anthropic-ai/claude-code
          pipx install ./.skillcull-source
      # Earlier pushes' runs of the unchanged base version are reused.
      - uses: actions/cache/restore@v4
        with:
          path: .skillcull
          key: skillcull-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: skillcull-
      - name: Test the skill
        env:
          CLAUDE_CODE_OAUTH_TOKEN: ${{ secrets.CLAUDE_CODE_OAUTH_TOKEN }} # `claude setup-token`
        run: >
          skillcull canary run "$SKILL" --against HEAD~1 --yes --fail-on hurts
          --markdown --junit canary.xml --html canary.html >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/cache/save@v4
        if: ${{ !cancelled() }}
        with:
          path: .skillcull
          key: skillcull-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: canary
          path: canary.*
