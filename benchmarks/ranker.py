"""Measure the gain from `skillcull learn`, through the CLI and MCP: ranker.py DATA [SPLIT]

Half of each skill's tasks are imported as verified successes, and the other half are searched.
A skill with one task has no history. A second run also hides the history of 30% of the skills.
"""

import json
import random
import re
import shutil
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import mean

from common import load_records, write_skills
from servers import SkillcullClient, run_skillcull

SEED_COUNT = 5


def split_tasks(tasks: list[dict], hidden_fraction: float, seed: int) -> tuple[list, list, list]:
    rng, by_skill = random.Random(seed), defaultdict(list)
    for task in tasks:
        by_skill[task["gold"][0]].append(task)
    logged, held_out, no_history = [], [], []
    for skill_tasks in by_skill.values():
        rng.shuffle(skill_tasks)
        logged_count = 0 if rng.random() < hidden_fraction else len(skill_tasks) // 2
        logged += skill_tasks[:logged_count]
        (held_out if logged_count else no_history).extend(skill_tasks[logged_count:])
    return logged, held_out, no_history


def compute_top1_hits(skills: Path, home: Path, tasks: list[dict]) -> dict[str, bool]:
    with SkillcullClient(skills, home) as server:
        server.wait_until_idle()
        return {t["id"]: bool({*t["gold"]} & {*server.find_skills(t["text"], 1)}) for t in tasks}


def train_ranker(skills: Path, home: Path, logged: list[dict]) -> float:
    lines = (
        {
            "id": t["id"],
            "task": t["text"],
            "reads": t["gold"][:1],
            "reward": 1,
            "source": "verified",
        }
        for t in logged
    )
    (home / "logged.jsonl").write_text("\n".join(map(json.dumps, lines)))
    run_skillcull(skills, home, "import", home / "logged.jsonl")
    start = time.perf_counter()
    output = run_skillcull(skills, home, "learn")
    elapsed_seconds = time.perf_counter() - start
    print(output, file=sys.stderr)
    if proposed := re.search(r"apply (ranker-\w+)", output):
        run_skillcull(skills, home, "apply", proposed[1], "--yes")
    return elapsed_seconds


def main(data_directory: Path, split: str, temp_directory: Path) -> None:
    skills, initial_home = temp_directory / "skills", temp_directory / "fresh"
    write_skills(data_directory, skills)
    tasks = [
        t
        for t in load_records(data_directory / "queries.jsonl.gz")
        if t["gold"] and t["split"] == split
    ]
    run_skillcull(skills, initial_home, "index")
    before = compute_top1_hits(
        skills, shutil.copytree(initial_home, temp_directory / "before"), tasks
    )
    print("| Hidden | Tasks | Number | Before | After | Change (range over seeds) |")
    for hidden_fraction in (0, 0.3):
        results, seconds = defaultdict(list), []
        for seed in range(SEED_COUNT):
            logged, held_out, no_history = split_tasks(tasks, hidden_fraction, seed)
            home = shutil.copytree(initial_home, temp_directory / f"{hidden_fraction}-{seed}")
            seconds.append(train_ranker(skills, home, logged))
            after = compute_top1_hits(skills, home, held_out + no_history)
            for kind, subset in (("With history", held_out), ("No history", no_history)):
                rates = [100 * mean(hits[t["id"]] for t in subset) for hits in (before, after)]
                results[kind].append((len(subset), *rates, rates[1] - rates[0]))
        for kind, runs in results.items():
            task_counts, old, new, changes = zip(*runs, strict=True)
            rates = f"{mean(task_counts):.0f} | {mean(old):.1f}% | {mean(new):.1f}%"
            change = f"{mean(changes):+.1f} ({min(changes):+.1f} to {max(changes):+.1f})"
            print(f"| {hidden_fraction:.0%} | {kind} | {rates} | {change} |")
        print(f"`learn` took {mean(seconds):.1f} s", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(Path(sys.argv[1]), (*sys.argv[2:], "test")[0], Path(directory))
