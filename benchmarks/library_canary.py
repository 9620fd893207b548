"""Run `canary run --all`, then one canary per skill, in containers, on planted effects.

    uv run python benchmarks/library_canary.py IMAGE [--skip-single]

IMAGE needs only a POSIX shell and `od`. The agent is a script, and no model is called.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

TASK_COUNT = 8
SKILL_COMMANDS = {
    "helper": "touch one",
    "harmful": "rm -f two",
    "idle": "true",
    "twin-a": "touch three",
    "twin-b": "touch three",
    "lock": "touch lock",
    "key": "touch key",
}
# The last step makes a check pass at random, whatever the skills.
AGENT_COMMAND = (
    'touch two; cat "$SKILLS_DIR"/*/SKILL.md 2>/dev/null | sed -n "s/^Run: //p" | sh; '
    "[ $(od -An -N1 -tu1 /dev/urandom) -lt 128 ] && touch five; true"
)
VERIFIER = """#!/bin/sh
score=0
[ -f lock ] && [ -f key ] && score=2
for name in one two three five; do [ -f $name ] && score=$((score + 2)); done
echo $((score / 10)).$((score % 10)) > /logs/verifier/reward.txt
"""


def write_inputs(directory: Path, image: str) -> None:
    files = {
        f"skills/{name}/SKILL.md": f"---\nname: {name}\ndescription: {name}\n---\nRun: {step}\n"
        for name, step in SKILL_COMMANDS.items()
    }
    config = f'[environment]\ndocker_image = "{image}"\nworkdir = "/app"'
    for index in range(TASK_COUNT):
        files |= {
            f"tasks/{index}/instruction.md": f"Do task {index}.",
            f"tasks/{index}/task.toml": config,
            f"tasks/{index}/tests/test.sh": VERIFIER,
        }
    for path, text in files.items():
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        (directory / path).write_text(text)


def run_canary(directory: Path, home_name: str, *arguments: str) -> Any:
    (home := directory / home_name).mkdir(exist_ok=True)
    environment = {key: os.environ[key] for key in ("PATH", "DOCKER_HOST") if key in os.environ}
    environment |= {"HOME": str(home), "SKILLCULL_SKILLS": str(directory / "skills")}
    command = [sys.executable, "-m", "skillcull.cli", "canary", "run", *arguments]
    command += ["--tasks", "tasks", "--agent", AGENT_COMMAND, "--json", "-y"]
    return json.loads(subprocess.check_output(command, cwd=directory, env=environment))


def format_skill(name: str, result: dict[str, Any]) -> str:
    lift = 100 * result["lift"]["estimate"]
    return f"  {name:8} {lift:+4.0f}  cases: {result['case_verdict']:10} new: {result['verdict']}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image")
    parser.add_argument("--skip-single", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        write_inputs(directory := Path(name), arguments.image)
        while True:
            result = run_canary(directory, "library", "--all")
            print(f"--all: {result['runs']} runs in total ({result['stop_reason']})")
            for skill in (result["library"] | {"name": "library"}, *result["skills"]):
                print(format_skill(skill["name"], skill))
            print(json.dumps({key: result[key] for key in ("interactions", "drop")}), flush=True)
            if result["stop_reason"] != "budget":
                break
        for skill_name in () if arguments.skip_single else SKILL_COMMANDS:
            result = run_canary(directory, "single", skill_name)
            print(f"{format_skill(skill_name, result)}  {result['runs']} runs", flush=True)


if __name__ == "__main__":
    main()
