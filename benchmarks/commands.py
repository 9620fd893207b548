"""Time the CLI commands on a small and a large home: commands.py DATA [CACHE_DIRECTORY]

The skills are published ones, and the ledger is SIMULATED. CACHE_DIRECTORY keeps both homes for
later runs.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from common import load_records, write_skills
from ledgers import populate_ledger
from search_speed import measure_latencies_ms
from servers import COMMAND, SkillcullClient, build_environment, run_skillcull

HOME_SIZES = ((100, 1_000), (2_315, 1_000_000))
COMMANDS = (
    "--help",
    "index",
    "check",
    "doctor",
    "install claude --yes",
    "import NEW",
    "outcome e5 --reward 1",
    "outcome --last --reward 1",
    "block SKILL",
    "restore SKILL",
    "rollback",
    "history",
    "report",
    "report --json",
    "report --html PAGE",
    "cycle",
    "learn",
    "train --recipe cpu --dry-run",
    "canary run SKILL --tasks bundled --agent-command true --dry-run",
    "export audit",
    "export fitness",
    "export episodes",
    "apply --yes",
)


def time_command(arguments: list[str], env: dict[str, str]) -> str:
    command = ["/usr/bin/time", "--format", "%e %M", *COMMAND, *arguments]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    process = subprocess.run(command, env=env, cwd=env["HOME"], text=True, **pipes)
    # check and doctor exit with 1 when they have findings.
    assert not process.returncode or arguments[0] in ("check", "doctor"), process.stderr
    seconds, kilobytes = process.stderr.split()[-2:]
    return f"{seconds} s, {int(kilobytes) / 1024:.0f} MB"


def measure_home(
    data_directory: Path, directory: Path, skill_count: int, episode_count: int
) -> dict[str, str]:
    skills, home = directory / "skills", directory / "home"
    if not home.exists():
        write_skills(data_directory, skills, skill_count)
        run_skillcull(skills, home, "index")
        populate_ledger(home, skills, episode_count)
    new_episodes = (
        {"id": f"{time.time()}-{n}", "task": "A task", "reads": ["pdf"]} for n in range(1000)
    )
    (directory / "new.jsonl").write_text("\n".join(map(json.dumps, new_episodes)))
    tasks = [task["text"] for task in load_records(data_directory / "queries.jsonl.gz")[::15]]
    with SkillcullClient(skills, home) as server:
        server.wait_until_idle()
        name = server.find_skills(tasks[0], 1)[0]
        searches = measure_latencies_ms(lambda task: server.find_skills(task, 5), tasks)
        reads = measure_latencies_ms(server.read_skill, [name] * len(tasks))
    cells = {"find_skills": f"{median(searches):.1f} ms", "read_skill": f"{median(reads):.1f} ms"}
    models = os.environ.get("HF_HOME", Path.home() / ".cache/huggingface")
    env = (
        os.environ
        | build_environment(skills, home)
        | {"HOME": str(directory), "HF_HOME": str(models)}
    )
    substitutions = {"SKILL": name, "NEW": "new.jsonl", "PAGE": "page.html"}
    for command in COMMANDS:
        cells[command] = time_command(
            [substitutions.get(argument, argument) for argument in command.split()], env
        )
        print(command, cells[command], file=sys.stderr)
    run_skillcull(skills, home, "rollback", "--to", "0")
    return cells


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temp_directory:
        cache_directory = Path((*sys.argv[2:], temp_directory)[0]).absolute()
        small, large = (
            measure_home(Path(sys.argv[1]), cache_directory / str(sizes[0]), *sizes)
            for sizes in HOME_SIZES
        )
    for command in small:
        print(f"| `{command}` | {small[command]} | {large[command]} |")
