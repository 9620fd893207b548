"""The lint rules. Each `check_*` function yields `LintFinding`s."""
