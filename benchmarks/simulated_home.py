"""Write a developer's home directory: simulated_home.py DATA DIRECTORY [--skills N] [--days N].

The skills and prompts are published ones, and the tool outputs are from real transcripts.
Which skills are read, and when, is simulated.
"""

import argparse
import json
import os
import random
import sys
import time
from pathlib import Path

from common import load_records

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))

from testutils import write_file, write_jsonl
from transcript_builders import START_TIME, ClaudeTranscriptBuilder

SECONDS_PER_DAY = 86_400
CONVERSATIONS_PER_DAY = 4
OVER_READ_SKILL = "using-superpowers"
SIMILAR_SKILLS = (
    *("test-driven-development", "tdd-workflow", "tdd-guide"),
    *("git-commit", "conventional-commit", "commit-message-storyteller"),
    *("systematic-debugging", "debugging-strategies"),
)


def load_tool_outputs(data_directory):
    paths = sorted(data_directory.glob("transcripts/*.jsonl"))
    rows = [json.loads(line) for path in paths for line in path.open() if line.startswith("{")]
    blocks = (block for row in rows if row["type"] == "user" for block in row["message"]["content"])
    return [str(block["content"]) for block in blocks if "content" in block]


def write_home(data_directory, home, skill_count, day_count, seed=0):
    """A third of the skills are used, and one is read in nearly every conversation."""
    rng, outputs = random.Random(seed), load_tool_outputs(data_directory)
    published = {skill["name"]: skill for skill in load_records(data_directory / "skills.jsonl.gz")}
    tasks = {}
    for query in load_records(data_directory / "queries.jsonl.gz"):
        if len(query["gold"]) == 1 and query["gold"][0] in published:
            tasks.setdefault(query["gold"][0], []).append(query["text"])
    usable = sorted(name for name in tasks if len(tasks[name]) > 2)
    used = rng.sample(usable, min(skill_count // 3, len(usable)))
    planted = [name for name in (OVER_READ_SKILL, *SIMILAR_SKILLS) if name in published]
    others = rng.sample(sorted(published), len(published))
    names = list(dict.fromkeys([*planted, *used, *others]))[:skill_count]
    skills_directory, start_time = (
        home / ".claude/skills",
        time.time() - day_count * SECONDS_PER_DAY,
    )
    for name in names:
        path = write_file(skills_directory / name / "SKILL.md", published[name]["raw"])
        for each in (path, path.parent):
            os.utime(each, (start_time, start_time))
    general = (Path(__file__).parent / "prompts/coding.txt").read_text().splitlines()
    weights = [1 / rank for rank in range(1, len(used) + 1)]
    for index in range(day_count * CONVERSATIONS_PER_DAY):
        project = home / rng.choice(["api", "api", "web", "infra"])
        project.mkdir(exist_ok=True)
        timestamp = start_time + index * SECONDS_PER_DAY / CONVERSATIONS_PER_DAY
        second = int(timestamp - START_TIME.timestamp())
        transcript = ClaudeTranscriptBuilder(f"session-{index}", second, cwd=str(project))
        for prompt_index in range(rng.randint(1, 3)):
            (name,) = rng.choices(used, weights) if rng.random() < 0.5 else [None]
            prompt = rng.choice(tasks[name] if name else general)
            transcript.add_user_message(prompt, f"prompt-{index}-{prompt_index}")
            if not prompt_index:
                transcript.add_skill_listing(*names)
            for skill, probability in ((OVER_READ_SKILL, 0.98), (name, 0.8)):
                if skill and rng.random() < probability:
                    transcript.load_skill(skill, skills_directory / skill)
            for output in rng.sample(outputs, rng.randint(5, 30)):
                transcript.add_bash_call("make", output)
            transcript.add_reply({"type": "text", "text": "Done."})
        path = home / ".claude/projects" / project.name / f"session-{index}.jsonl"
        write_jsonl(path, transcript.rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--skills", type=int, default=53)
    parser.add_argument("--days", type=int, default=60)
    options = parser.parse_args()
    write_home(options.data, options.directory.resolve(), options.skills, options.days)
