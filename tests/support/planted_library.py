"""A library with known effects, and a shell agent whose reward depends on the installed skills."""

import json
from collections.abc import Collection
from pathlib import Path

from testutils import write_file, write_skill

SKILL_NAMES = ("helper", "harmful", "idle", "twin-a", "twin-b", "lock", "key")
"""Either twin is enough, and `lock` works only with `key`."""

AGENT = 'ls "$SKILLS_DIR" > answer.txt 2>/dev/null; true'
"""Lists the installed skills, which the cases' checks grade."""


def compute_reward(installed: Collection[str]) -> float:
    checks = (
        "helper" in installed,
        "harmful" not in installed,
        "twin-a" in installed or "twin-b" in installed,
        "lock" in installed and "key" in installed,
    )
    return sum(checks) / len(checks)


def write_skills(directory: Path, names: Collection[str] = SKILL_NAMES) -> None:
    for name in names:
        write_skill(directory, name, body=f"The steps of {name}.")


def write_cases(path: Path, prompts: Collection[str], word: str = "helper") -> Path:
    assertions = [{"type": "file_contains", "path": "answer.txt", "value": word}]
    cases = [{"prompt": prompt, "assertions": assertions} for prompt in prompts]
    return write_file(path, json.dumps({"evals": cases}))
