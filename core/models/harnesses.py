"""The supported harnesses. Hooks import this, so it imports nothing."""

HARNESS_TITLES = {
    "claude-code": "Claude Code",
    "codex": "Codex",
    "gemini-cli": "Gemini CLI",
    "opencode": "OpenCode",
    "cursor": "Cursor",
}
