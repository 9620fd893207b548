"""Build the two arms of a canary from a skill or an instruction file."""
