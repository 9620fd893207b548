"""Measure the prompt hook's false and correct offers: prompt_offers.py DATA [SPLIT]

`offer_cases.py` describes the libraries and prompts. `fit_offers.py` fits on `dev` and never reads
the trigger queries.
"""

import json
import random
import sys
import tempfile
from collections import defaultdict
from itertools import islice
from pathlib import Path
from statistics import mean

from common import load_records
from offer_cases import NO_SKILL_SETS, iterate_cases, load_cases, open_library

from skillcull.core.library.skill_library import SkillLibrary
from skillcull.core.search.text.small_talk import is_small_talk
from skillcull.plugin.hooks.prompt_slate import SLATE_SIZE

LIBRARY_SIZES = (5, 20, 50, 300, 2315)
TRIGGER_LIBRARY_SIZES = (1, 20)


def get_offers(library: SkillLibrary, prompt: str) -> set[str]:
    if is_small_talk(prompt):
        return set()
    return {skill.name for skill in islice(library.search(prompt, relevant_only=True), SLATE_SIZE)}


def report_published_skills(data_directory: Path, skills: list[dict], split: str) -> None:
    cases = load_cases(data_directory, split)
    columns = [
        *(f"false: {name}" for name in (*NO_SKILL_SETS, "task", "short task")),
        *(f"right: {name}" for name in ("task", "short task")),
    ]
    print(f"| Skills | {' | '.join(columns)} | skills in a slate |")
    for library_size in LIBRARY_SIZES:
        results, slate_sizes = defaultdict(list), []
        for library, case in iterate_cases(skills, cases, library_size):
            offers = get_offers(library, case.prompt)
            if case.gold:
                results[f"right: {case.prompt_set}"].append(bool(offers & case.gold))
            else:
                results[f"false: {case.prompt_set}"].append(bool(offers))
            if offers:
                slate_sizes.append(len(offers))
        cells = (f"{mean(results[name]):.1%} of {len(results[name])}" for name in columns)
        print(f"| {library_size:,} | {' | '.join(cells)} | {mean(slate_sizes):.1f} |", flush=True)


def report_triggers(data_directory: Path, skills: list[dict]) -> None:
    """Each skill has only a description, and its negative queries were written as near misses."""
    queries_by_skill = defaultdict(list)
    for query in load_records(data_directory / "triggers.jsonl.gz"):
        queries_by_skill[query["skill"], query["description"]].append(query)
    print("| Skills | offered, should not trigger | offered, should trigger |")
    for library_size in TRIGGER_LIBRARY_SIZES:
        rng, results = random.Random(library_size), defaultdict(list)
        for (name, description), queries in queries_by_skill.items():
            text = f"---\nname: {name}\ndescription: {json.dumps(description)}\n---\n"
            others = rng.sample([s for s in skills if s["folder"] != name], library_size - 1)
            members = [{"folder": name, "raw": text}, *others]
            with tempfile.TemporaryDirectory() as path, open_library(path, members) as library:
                for query in queries:
                    offered = name in get_offers(library, query["query"])
                    results[query["should_trigger"]].append(offered)
        print(f"| {library_size} | {mean(results[False]):.1%} | {mean(results[True]):.1%} |")


def main(data_directory: Path, split: str = "test") -> None:
    skills = load_records(data_directory / "skills.jsonl.gz")
    report_published_skills(data_directory, skills, split)
    if split == "test":
        report_triggers(data_directory, skills)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
