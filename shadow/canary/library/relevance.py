"""Decide on which tasks each skill of a library experiment is tested."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import closing

from skillcull.core.library.index.database import SkillIndex
from skillcull.core.models.skill import Skill
from skillcull.core.search.retrieval.query import SearchQuery
from skillcull.core.utils.text import replace_surrogates
from skillcull.sandboxes.cases.case import CanaryTask
from skillcull.shadow.canary.subject import CanarySubject

MAX_UNSEARCHED_SKILL_COUNT = 8
"""Up to this many skills are each tested on all the tasks that the user gives."""


def find_relevant_tasks(
    skills: Mapping[str, CanarySubject],
    tasks: Sequence[CanaryTask],
    owners: Mapping[str, Collection[str]],
) -> dict[str, list[str]]:
    """Return task names by skill name. `owners` has the skills that supplied each task.

    Tasks that have no owner come from the user. Such a task that search matches to no skill tests
    every skill, and a skill that search matches to none of them is tested on all of them.
    """
    unowned = [task.name for task in tasks if not owners.get(task.name)]
    if len(unowned) == len(tasks) and len(skills) <= MAX_UNSEARCHED_SKILL_COUNT:
        return dict.fromkeys(skills, unowned)
    matches = {
        name: found.union(owners.get(name, ())) for name, found in _search_skills(skills, tasks)
    }
    matched_skills = set[str]().union(*matches.values())
    return {
        skill: [name for name, found in matches.items() if skill in found or not found]
        if skill in matched_skills
        else unowned
        for skill in skills
    }


def _search_skills(
    skills: Mapping[str, CanarySubject], tasks: Sequence[CanaryTask]
) -> list[tuple[str, set[str]]]:
    """The index has only `skills`, and no embeddings, so every machine gives the same result."""
    documents = {
        name: Skill(
            name, str(skill.directory_name), replace_surrogates(skill.description), skill.version,
            name, name, "SKILL.md", {}, {},
        )
        for name, skill in skills.items()
    }  # fmt: skip
    with closing(SkillIndex(":memory:")) as index:
        index.sync_skills(documents, lambda _: "")
        names = {skill_id: name for name, skill_id in index.get_ids().items()}
        with index.open_searcher() as searcher:

            def find_skills(prompt: str) -> set[str]:
                query = SearchQuery.from_task(prompt)
                skill_ids = searcher.select_offers(prompt, query, searcher.compute_scores(query))
                return {names[skill_id] for skill_id in skill_ids}

            return [
                (task.name, find_skills(replace_surrogates(task.instruction))) for task in tasks
            ]
