"""Skill contracts (model, parser, environment probes and evaluator) and the skill linter."""
