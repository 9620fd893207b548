"""Measure the read problems found in simulated histories: read_patterns.py DATA [SPLIT] [--show]

The skills and tasks are published ones, mixed with the prompts of `prompts/`. The reads are
simulated. The thresholds were chosen on `dev`. The trigger queries occur only in `test`.
"""

import argparse
import json
import random
import tempfile
import time
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path

from common import load_records
from offer_cases import load_cases, open_library

from skillcull.core.ledger.database import Ledger
from skillcull.core.ledger.episodes.storage import record_episodes
from skillcull.core.models.episode import Episode, Offer, Read
from skillcull.core.search.text.tokenizer import extract_content_words
from skillcull.shadow.usage.read_patterns import find_read_problems
from skillcull.shadow.usage.scope import ReportScope
from skillcull.shadow.usage.skill_usage import summarize_library_usage

HISTORY_COUNT = 10
"""For each of `LIBRARY_SIZES`. Each history is run with and without planted faults."""
LIBRARY_SIZES = (50, 200)
CONVERSATION_COUNT = 200
READ_PROBABILITY = 0.8
CATCH_ALL_SKILL = "using-superpowers"
OVER_READ_ROLES = ("catch-all description", "read on a word", "always read, no cause")
MISSED_ROLES = ("never read", "never read", "never read, description of 8 words")
CONTROL_ROLES = ("main subject", "implied subject", "invoked by user", "withheld", "installed late")
TRIGGER_ROLES = ("never read, trigger queries", "near misses only, trigger queries")
NEAR_MISS_ROLE = "near misses only"
UNREAD_ROLES = (*MISSED_ROLES, *TRIGGER_ROLES, NEAR_MISS_ROLE)


def load_corpus(data_directory, split):
    skills = {skill["name"]: skill for skill in load_records(data_directory / "skills.jsonl.gz")}
    cases, tasks = load_cases(data_directory, split), defaultdict(list)
    for case in cases:
        if len(case.gold) == 1 and case.gold <= skills.keys():
            tasks[min(case.gold)].append(case.prompt)
    triggers = defaultdict(list)
    for row in load_records(data_directory / "triggers.jsonl.gz") if split == "test" else ():
        if row["skill"] not in skills:
            triggers[row["skill"]].append(row)
    near_misses = defaultdict(list)
    for query in load_records(data_directory / "queries.jsonl.gz"):
        if query["split"] == split and not query["gold"] and query["not_gold"][0] in skills:
            near_misses[query["not_gold"][0]].append(query["text"])
    return skills, cases, tasks, triggers, near_misses


def create_skill(name, description, body=""):
    raw = f"---\nname: {name}\ndescription: {json.dumps(description)}\n---\n{body}"
    return {"name": name, "folder": name, "raw": raw}


def write_history(directory, corpus, size, seed, has_faults):
    """Write a library and a ledger, and return the role of each skill that has one."""
    published, cases, tasks, triggers, near_misses = corpus
    rng = random.Random(f"{size} {seed}")
    used = rng.sample(sorted(name for name in tasks if len(tasks[name]) >= 3), 18)
    others = rng.sample(sorted(published), size)
    decoys = [name for name in near_misses if len(near_misses[name]) >= 2 and name not in used]
    decoys = rng.sample(decoys, 2)
    names = list(dict.fromkeys([CATCH_ALL_SKILL, *used, *decoys, *others]))[:size]
    roles = dict(zip(used, CONTROL_ROLES, strict=False))
    if has_faults:
        roles |= zip(used[5:], MISSED_ROLES, strict=False)
        roles |= zip((CATCH_ALL_SKILL, *names[-2:]), OVER_READ_ROLES, strict=True)
    skills = {name: published[name] for name in names}
    roles |= dict.fromkeys(decoys, NEAR_MISS_ROLE)
    tasks = tasks | {name: near_misses[name] for name in decoys}
    used += decoys
    for name, role in zip(
        rng.sample(sorted(triggers), 2) if triggers else (), TRIGGER_ROLES, strict=False
    ):
        is_positive = role == TRIGGER_ROLES[0]
        queries = [row["query"] for row in triggers[name] if row["should_trigger"] == is_positive]
        if queries and (has_faults or not is_positive):
            skills[name] = create_skill(name, triggers[name][0]["description"])
            roles[name], tasks[name] = role, queries
            used.append(name)
    library = open_library(directory, list(skills.values())).refresh()
    for name in (name for name, role in roles.items() if role == MISSED_ROLES[2]):
        description = " ".join(library.get(name).description.split()[:8])
        skill = create_skill(name, description, skills[name]["raw"].split("\n---", 1)[-1])
        Path(library.get(name).directory, "SKILL.md").write_text(skill["raw"], "utf-8")
    library.refresh()
    unrelated = defaultdict(list)
    for case in cases:
        if not case.gold & skills.keys():
            unrelated[case.prompt_set].append(case.prompt)
    conversations = simulate_prompts(rng, used, roles, tasks, unrelated)
    with Ledger(library.home) as ledger, ledger.begin_write() as db:
        record_episodes(db, list(simulate_episodes(rng, library, roles, conversations)))
    library.close()
    return roles


def simulate_prompts(rng, used, roles, tasks, unrelated):
    """Return each conversation's prompts, each with the skill that an agent should read."""
    weights = [12 if roles.get(name) == "main subject" else 1 for name in used]
    implied = next(name for name in used if roles.get(name) == "implied subject")

    def draw_prompt(is_implied_project):
        if is_implied_project:  # such as a framework's project, where few prompts name it
            return rng.choice(
                tasks[implied] if rng.random() < 0.3 else unrelated["coding"]
            ), implied
        if rng.random() < 0.5:
            (name,) = rng.choices(used, weights)
            return rng.choice(tasks[name]), name
        (prompt_set,) = rng.choices(("coding", "task", "general", "chat"), (5, 2, 1, 2))
        return rng.choice(unrelated[prompt_set]), None

    return [
        [draw_prompt(index % 4 == 0) for _ in range(rng.randint(1, 3))]
        for index in range(CONVERSATION_COUNT)
    ]


def simulate_episodes(rng, library, roles, conversations):
    prompts = [prompt for conversation in conversations for prompt, _ in conversation]
    word_counts = Counter(word for p in prompts for word in sorted(extract_content_words(p)))
    trigger_words = {}
    for name in (name for name, role in roles.items() if role == "read on a word"):
        words = sorted(extract_content_words(library.get(name).description))
        trigger_words[name] = set(sorted(words, key=lambda word: -word_counts[word])[:3])
    always_read = [name for name, role in roles.items() if role in OVER_READ_ROLES[::2]]
    start_time = datetime.now(UTC) - timedelta(days=60)
    for index, conversation in enumerate(conversations):
        is_late = index >= 0.9 * len(conversations)
        offers = [
            Offer(skill=name, offered=roles.get(name) != "withheld")
            for name in library.list_names()
            if is_late or roles.get(name) != "installed late"
        ]
        readable = {offer.skill for offer in offers if offer.offered}
        readable -= {n for n, role in roles.items() if role in UNREAD_ROLES}
        for position, (prompt, gold) in enumerate(conversation):
            words = extract_content_words(prompt)
            candidates = [gold, *(name for name in trigger_words if trigger_words[name] & words)]
            names = [name for name in candidates if rng.random() < READ_PROBABILITY]
            names += [name for name in always_read if rng.random() < 0.98]
            reads = [Read(skill=name, via="native") for name in names if name in readable]
            reads += [
                Read(skill=name, via="user")
                for name, role in roles.items()
                if role == "invoked by user" and rng.random() < 0.5
            ]
            readable -= {read.skill for read in reads}
            yield Episode(
                id=f"{index}-{position}",
                conversation=str(index),
                time=start_time + timedelta(hours=7 * index, minutes=position),
                task=prompt,
                offers=[] if position else offers,
                reads=reads,
            )


def analyze_history(directory):
    """Return the problems found, and the CPU seconds that finding them took."""
    with (
        open_library(directory, []) as library,
        Ledger(library.home) as ledger,
        ledger.begin_read() as db,
    ):
        skills, usage = library.list_skills(), summarize_library_usage(db, library)
        start = time.process_time()
        problems = find_read_problems(db, library, skills, usage, ReportScope())
        return problems, time.process_time() - start


def score_history(counts, roles, problems, show):
    has_faults = CATCH_ALL_SKILL in roles
    kinds = {problem.skill: problem.kind for problem in problems}
    for name, role in roles.items():
        is_missed = role in MISSED_ROLES or role == TRIGGER_ROLES[0]
        expected = "over-read" if role in OVER_READ_ROLES else "missed" if is_missed else None
        label = f"found: {role}" if expected else f"false: {role}"
        counts[label].append(kinds.get(name) == expected if expected else name in kinds)
    for kind in ("over-read", "missed"):
        count = sum(kinds[name] == kind for name in kinds.keys() - roles.keys())
        counts[f"unplanted {kind}, {'with' if has_faults else 'without'} faults"].append(count)
    for problem in problems if show else ():
        print(f"[{roles.get(problem.skill, 'unplanted')}] {problem.skill}: {problem.message}")
        print("".join(f"    {prompt}\n" for prompt in problem.example_prompts), end="")


def print_counts(counts):
    for label, values in sorted(counts.items()):
        unit = "histories" if label.startswith("unplanted") else "skills"
        print(f"  {label}: {sum(values)} in {len(values)} {unit}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("split", nargs="?", default="test", choices=("dev", "test"))
    parser.add_argument("--show", action="store_true", help="Print each message.")
    options = parser.parse_args()
    corpus = load_corpus(options.data, options.split)
    for size in LIBRARY_SIZES:
        counts, durations = defaultdict(list), []
        for index in range(2 * HISTORY_COUNT):
            with tempfile.TemporaryDirectory() as directory:
                roles = write_history(directory, corpus, size, index // 2, index % 2 == 1)
                problems, seconds = analyze_history(directory)
            score_history(counts, roles, problems, options.show)
            durations.append(seconds)
        print(f"{size} skills: median {sorted(durations)[HISTORY_COUNT]:.2f} CPU seconds")
        print_counts(counts)
