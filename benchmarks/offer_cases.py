"""The libraries and prompts on which the prompt hook's offers are fitted and measured.

The files in `prompts/` are model-written and model-labelled. Their odd lines belong to the `dev`
split and their even lines to `test`.
"""

import random
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from common import load_records

from skillcull.core.config.home import Home
from skillcull.core.library.skill_library import SkillLibrary

NO_SKILL_SETS = ("chat", "coding", "general")
LEAVE_OUT_FOLDS = 8
CASES_PER_SET = {"task": 1200, "short task": 300, **dict.fromkeys(NO_SKILL_SETS, 400)}
"""For each library size: the approximate number of cases without a gold skill."""


class OfferCase(NamedTuple):
    prompt_set: str
    prompt: str
    gold: frozenset[str] = frozenset()


def load_cases(data_directory: Path, split: str) -> list[OfferCase]:
    def read_lines(filename: str) -> list[str]:
        lines = (Path(__file__).with_name("prompts") / filename).read_text("utf-8").splitlines()
        return lines[("dev", "test").index(split) :: 2]

    cases = [
        OfferCase("task", task["text"], frozenset(task["gold"]))
        for task in load_records(data_directory / "queries.jsonl.gz")
        if task["gold"] and task["split"] == split
    ]
    for line in read_lines("short_tasks.tsv"):
        gold, prompt = line.split("\t")
        cases.append(OfferCase("short task", prompt, frozenset(gold.split())))
    return cases + [
        OfferCase(name, line) for name in NO_SKILL_SETS for line in read_lines(f"{name}.txt")
    ]


def iterate_cases(
    skills: list[dict], cases: list[OfferCase], library_size: int
) -> Iterator[tuple[SkillLibrary, OfferCase]]:
    """Pair cases with libraries. A yielded case's `gold` is empty if its skills are absent."""
    rng = random.Random(library_size)
    if library_size >= len(skills):
        yield from _iterate_leave_out_cases(skills, cases, rng)
        return
    shuffled, library_count = rng.sample(skills, len(skills)), len(skills) // library_size
    for index in range(library_count):
        members = shuffled[index * library_size : (index + 1) * library_size]
        names = {skill["name"] for skill in members}
        with (
            tempfile.TemporaryDirectory() as directory,
            open_library(directory, members) as library,
        ):
            yield from ((library, case) for case in cases if case.gold & names)
            for prompt_set, case_count in CASES_PER_SET.items():
                pool = [c for c in cases if c.prompt_set == prompt_set and not c.gold & names]
                for case in rng.sample(pool, min(len(pool), -(-case_count // library_count))):
                    yield library, case._replace(gold=frozenset())


def open_library(directory: str, skills: list[dict]) -> SkillLibrary:
    _write_skills(Path(directory, "skills"), skills)
    return SkillLibrary(Home(Path(directory)), Path(directory), [Path(directory, "skills")])


def _iterate_leave_out_cases(
    skills: list[dict], cases: list[OfferCase], rng: random.Random
) -> Iterator[tuple[SkillLibrary, OfferCase]]:
    """Run every case on the whole library, then each fold of tasks with its skills removed."""
    labels = sorted({min(case.gold) for case in cases if case.gold})
    rng.shuffle(labels)
    with tempfile.TemporaryDirectory() as directory, open_library(directory, skills) as library:
        yield from ((library, case) for case in cases)
        for fold in range(LEAVE_OUT_FOLDS):
            fold_labels = set(labels[fold::LEAVE_OUT_FOLDS])
            fold_cases = [case for case in cases if case.gold and min(case.gold) in fold_labels]
            removed_names = set().union(*(case.gold for case in fold_cases))
            removed = [skill for skill in skills if skill["name"] in removed_names]
            for skill in removed:
                shutil.rmtree(Path(directory, "skills", skill["folder"]))
            library.refresh()
            yield from ((library, case._replace(gold=frozenset())) for case in fold_cases)
            _write_skills(Path(directory, "skills"), removed)


def _write_skills(output_directory: Path, skills: list[dict]) -> None:
    for skill in skills:
        (output_directory / skill["folder"]).mkdir(parents=True)
        (output_directory / skill["folder"] / "SKILL.md").write_text(skill["raw"], "utf-8")
