"""Static analysis of skills. No code or command of a skill is executed."""
