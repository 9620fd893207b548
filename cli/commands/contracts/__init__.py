"""Commands for linting skills and writing contracts."""
