"""Of two skills that do the same job, at most one is ever proposed for retirement."""

import pytest
from planted_library import write_skills

from skillcull.core.ledger.episodes.storage import record_episodes
from skillcull.core.ledger.queries.canary_runs import CONCLUSION_FIELD, SHARED_VERSIONS_FIELD
from skillcull.core.models.episode import Episode, Offer, Outcome, Read
from skillcull.core.operations.workspace import open_workspace
from skillcull.shadow.lifecycle.proposals import list_proposals

OTHER_NAME = {"a": "b", "b": "a"}


@pytest.fixture
def versions(skills):
    write_skills(skills, ["a", "b"])
    with open_workspace() as workspace:
        return workspace.library.get_versions()


def build_runs(versions, name, pair_count, *, also_read=(), **fields):
    """Return pairs of episodes in which `name` makes no difference."""
    return [
        Episode(
            id=f"{name}-{fields.get('canary')}-{index}-{offered}",
            time=1_800_000_000 + index,
            task_id=f"task-{index % 100}",
            offers=[Offer(skill=name, version=versions[name], offered=offered, p=0.5)],
            reads=[Read(skill=s, version=versions[s]) for s in [*also_read, *[name] * offered]],
            outcomes=[Outcome(reward=0.5, source="verified")],
            **fields,
        )
        for index in range(pair_count)
        for offered in (True, False)
    ]


def build_conclusion(versions, experiment_id="library-1", **fields_by_name):
    skills = [{"version": versions[name]} | fields for name, fields in fields_by_name.items()]
    extra = {CONCLUSION_FIELD: {"experiment_id": experiment_id, "skills": skills}}
    return Episode(id=str(skills), canary=experiment_id, task_id=CONCLUSION_FIELD, extra=extra)


def list_retirements(*episodes):
    with open_workspace() as workspace:
        with workspace.ledger.begin_write() as db:
            record_episodes(db, episodes)
        return sorted(p.skill for p in list_proposals(workspace) if p.action == "retire")


@pytest.mark.parametrize("evidence", ["live", "with", "redundant", "conflicting"])
def test_second_skill_is_kept_in_this_cycle_and_the_next(cli, versions, evidence):
    episodes, conclusions = [], {}
    for name, other in OTHER_NAME.items():
        fields = {
            "live": {"also_read": [other]},
            "with": {"canary": name, "extra": {SHARED_VERSIONS_FIELD: [versions[other]]}},
        }.get(evidence, {"canary": "library-1"})
        episodes += build_runs(versions, name, 100, **fields)
        verdict = "hurts" if evidence == "conflicting" else "no-effect"
        conclusions[name] = {"verdict": verdict, "partners": [versions[other]], "substitutes": []}
    [retired] = list_retirements(*episodes, build_conclusion(versions, **conclusions))
    cli("retire", retired)
    assert list_retirements() == []


def test_unrelated_skills_with_no_effect_are_both_retired(versions):
    episodes = [run for name in versions for run in build_runs(versions, name, 100)]
    assert list_retirements(*episodes) == ["a", "b"]


def test_no_effect_in_an_experiment_needs_a_confirmed_drop(cli, versions):
    assert list_retirements(*build_runs(versions, "a", 100, canary="library-1")) == []
    assert list_retirements(build_conclusion(versions, a={"verdict": "no-effect"})) == []
    confirmed = {"verdict": "no-effect", "substitutes": [versions["b"]]}
    assert list_retirements(build_conclusion(versions, a=confirmed)) == ["a"]
    cli("retire", "b")
    assert list_retirements() == []


def test_conclusion_on_another_model_is_ignored(versions):
    episodes = [
        *build_runs(versions, "a", 5, canary="single", model="new"),
        *build_runs(versions, "a", 10, canary="library-1", model="old"),
        Episode(id="live", time=1_800_001_000, model="new"),
    ]
    assert list_retirements(*episodes, build_conclusion(versions, a={"verdict": "hurts"})) == []
