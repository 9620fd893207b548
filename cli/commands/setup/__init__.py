"""Commands that connect skillcull to coding agents and projects."""
