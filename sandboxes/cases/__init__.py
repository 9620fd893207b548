"""Evaluation cases: prompts with declarative checks, and the formats that define them."""
