"""Populate a SIMULATED ledger. Each episode has five randomised offers, and half have a read."""

import sqlite3
from contextlib import closing
from itertools import count
from pathlib import Path

import numpy as np

from skillcull.core.config.home import Home
from skillcull.core.library.skill_library import SkillLibrary


def populate_ledger(home: Path, skills_directory: Path, episode_count: int) -> None:
    with SkillLibrary(Home(home), skills_directory, [skills_directory]) as library:
        library_skills = library.list_skills()
    skills, skill_count = (
        [(skill.name, skill.version) for skill in library_skills],
        len(library_skills),
    )
    rng = np.random.default_rng(0)
    usage_weights = 1 / np.arange(10, skill_count + 10)
    first_skill = rng.choice(
        skill_count, episode_count, p=usage_weights / usage_weights.sum()
    ).tolist()
    offered = rng.random((episode_count, 5)) < 0.5
    rewards = (
        rng.random(episode_count)
        < 0.6 + offered[:, 0] * rng.normal(0, 0.1, skill_count)[first_skill]
    )
    labels = (
        (f"c{n // 3}", f"t{n % 9973}", f"type{first_skill[n] % 8}", f"m{n % 3}") for n in count()
    )
    tasks = (f"{library_skills[first_skill[n]].description[:80]} ({n})" for n in count())
    rows = (
        (n + 1, f"e{n}", n, *next(labels), 5 + n % 7, 9000 + n % 5000, reward, next(tasks))
        for n, reward in enumerate(rewards.astype(float).tolist())
    )
    offers = (
        (n + 1, *skills[(first_skill[n] + slot) % skill_count], shown)
        for n, slate in enumerate(offered.tolist())
        for slot, shown in enumerate(slate)
    )
    reads = ((n + 1, *skills[first_skill[n]], n) for n in np.flatnonzero(offered[:, 0]).tolist())
    with closing(sqlite3.connect(Home(home).ledger)) as db, db:
        db.execute("PRAGMA cache_size=-1000000")
        db.executemany(
            "INSERT INTO episode (number, id, time, conversation, task_id, task_type, model, "
            "turns, tokens, reward, task, recorded, harness, source) "
            f"VALUES ({'?, ' * 11}0, 'codex', 'verified')",
            rows,
        )
        db.executemany(
            "INSERT INTO offer (episode, skill, version, offered, p) VALUES (?,?,?,?,0.5)", offers
        )
        db.executemany(
            "INSERT INTO read (episode, skill, version, time, key, via) "
            "VALUES (?,?,?,?,'r','served')",
            reads,
        )
        db.execute(
            "INSERT INTO outcome (episode, key, reward, source) "
            "SELECT number, 'o', reward, source FROM episode"
        )
