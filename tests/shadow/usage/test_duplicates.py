import os
import random
from dataclasses import replace
from pathlib import Path

import pytest
import testutils
from duplicate_skills import FAMILIES, SKILLS

from skillcull.core.config.settings import SearchSettings
from skillcull.core.library.workers.model_download import start_model_download
from skillcull.core.models.skill import SkillLocation
from skillcull.core.search.retrieval.embedding import MODEL_REVISION
from skillcull.shadow.statistics.assessment import SkillAssessment
from skillcull.shadow.usage.duplicates.clusters import (
    MAX_CLUSTER_SIZE,
    compute_clusters,
    invalidate_clusters,
    load_clusters,
)
from skillcull.shadow.usage.duplicates.groups import find_duplicate_groups
from skillcull.shadow.usage.duplicates.profile import build_profile
from skillcull.shadow.usage.skill_usage import LibraryUsage, SkillUsage

MODEL_CACHE_DIRECTORY = os.environ.get("HF_HOME") or str(Path.home() / ".cache/huggingface")
TDD_NAMES = FAMILIES[2]


def write_skills(root, names):
    for name in names:
        testutils.write_skill(root, name, *SKILLS[name])


def list_clusters(library):
    return [cluster.names for cluster in load_clusters(library.refresh())]


def build_usage(agents=("claude-code",), reads=0):
    return SkillUsage(
        listing_tokens=20 if agents else 0,
        listing_tokens_by_agent=dict.fromkeys(agents, 20),
        read_tokens=1200,
        reads=reads,
    )


def find_groups(library, usage=(), verdicts=(), pinned=(), excluded=()):
    skills = [skill for skill in library.refresh().list_skills() if skill.name not in excluded]
    skill_usage = {skill.name: build_usage() for skill in skills} | dict(usage)
    assessments = {name: SkillAssessment(verdict=value) for name, value in dict(verdicts).items()}
    return find_duplicate_groups(
        library, skills, LibraryUsage(skills=skill_usage), assessments, pinned
    )


def test_words_alone_group_families_but_not_siblings_or_complements(library, skills):
    write_skills(skills, SKILLS)
    assert list_clusters(library) == FAMILIES


def test_clusters_do_not_depend_on_order_or_on_unrelated_skills(library, skills):
    write_skills(skills, SKILLS)
    profiles = [build_profile(s, library.read_skill_text(s)) for s in library.list_skills()]
    generator = random.Random(0)
    for family in 5 * FAMILIES:
        others = [p for p in profiles if p.skill.name not in family and generator.random() < 0.5]
        sample = others + [profile for profile in profiles if profile.skill.name in family]
        generator.shuffle(sample)
        clusters = [sorted(cluster.names) for cluster in compute_clusters(sample, lambda _: {})]
        assert family in clusters
        assert all(any(set(names) <= set(known) for known in FAMILIES) for names in clusters)


def test_renamed_copies_form_groups_of_limited_size(library, skills):
    for index in range(20):
        testutils.write_skill(skills, f"x{index}", *SKILLS["aws-deploy"])
    sizes = list(map(len, list_clusters(library)))
    assert max(sizes) == MAX_CLUSTER_SIZE
    assert find_groups(library)[0].differences.popitem()[1].endswith("no topic of its own")


def test_copy_under_an_unrelated_name_is_a_duplicate(library, skills):
    for name in ("aws-deploy", "ship"):
        testutils.write_skill(skills, name, *SKILLS["aws-deploy"])
    assert list_clusters(library) == [["aws-deploy", "ship"]]


def test_skills_that_are_meant_to_coexist_are_not_duplicates(library, skills):
    write_skills(skills, ["debug", "debugging-guide"])
    one_plugin = [
        build_profile(
            replace(skill, locations=[SkillLocation(skill.directory, "suite")]),
            library.read_skill_text(skill),
        )
        for skill in library.list_skills()
    ]
    assert compute_clusters(one_plugin, lambda _: {}) == []
    assert list_clusters(library) == [["debug", "debugging-guide"]]
    description, body = SKILLS["debug"]
    testutils.write_skill(skills, "debug", description, f"{body} Then read debugging-guide.")
    assert list_clusters(library) == []


@pytest.mark.parametrize("name", ["测试", "the", "-"])
def test_empty_and_non_english_skills_are_not_grouped_by_accident(library, skills, name):
    testutils.write_skill(skills, f"'{name}'", "先写测试。", "", directory_name="first")
    testutils.write_skill(skills, "a", "Übersetzt Texte.", "```\n## ")
    assert len(library) == 2
    assert find_groups(library) == []


def test_group_says_how_members_differ(library, skills):
    write_skills(skills, TDD_NAMES)
    testutils.write_file(skills / "tdd-workflow/coverage.sh", "pytest --cov")
    (group,) = find_groups(library, {"tdd-workflow": build_usage(reads=12)})
    assert group.skills == ["tdd-workflow", "tdd", "test-driven-development"]
    assert (group.keep, group.keep_reason) == ("tdd-workflow", "it is read most (12 reads)")
    assert group.removable == ["tdd", "test-driven-development"]
    assert group.differences["tdd-workflow"].startswith(
        "1,200 tokens a read, 1 bundled file; only it covers: Coverage thresholds"
    )
    assert group.differences["test-driven-development"].endswith("only it covers: Mocking")
    assert "only it mentions: " in group.differences["tdd"]
    assert find_groups(library, excluded=TDD_NAMES[:2]) == []


def test_keeper_is_chosen_by_verdict_then_pin_then_reads_then_agents(library, skills):
    first, second, third = TDD_NAMES
    for name in TDD_NAMES:
        testutils.write_skill(skills, name, *SKILLS["test-driven-development"])

    def summarize_group(*arguments):
        (group,) = find_groups(library, *arguments)
        return group.keep, group.removable

    reads = {first: build_usage(reads=5)}
    assert summarize_group(reads, {third: "helps"}, [second]) == (third, [])
    assert summarize_group(reads, {}, [second]) == (second, [third])
    assert summarize_group(reads | {second: build_usage(reads=3)}) == (first, [third])
    assert summarize_group(reads, {first: "helps", third: "helps"}) == (first, [second])
    assert summarize_group(reads, {first: "hurts"})[0] != first
    assert summarize_group(reads, dict.fromkeys(TDD_NAMES, "hurts")) == (first, [])
    two_agents = {third: build_usage(["claude-code", "codex"])}
    assert summarize_group(two_agents) == (third, [first, second])
    assert summarize_group(reads | two_agents) == (first, [second])
    assert summarize_group({first: build_usage([], reads=5)} | two_agents) == (third, [second])


def test_loose_duplicate_is_removable_only_if_the_keeper_alone_is_read(library, skills):
    write_skills(skills, ["debugging-guide", "systematic-debugging"])

    def list_removable(keeper_reads, other_reads):
        usage = {
            "debugging-guide": build_usage(reads=keeper_reads),
            "systematic-debugging": build_usage(reads=other_reads),
        }
        return find_groups(library, usage)[0].removable

    assert list_removable(9, 0) == ["systematic-debugging"]
    assert list_removable(9, 1) == list_removable(0, 0) == []


def test_project_skill_does_not_replace_a_user_skill(library, user_home, project):
    write_skills(user_home / ".claude/skills", ["debug"])
    testutils.write_skill(project / ".claude/skills", "debugging-guide", *SKILLS["debug"])
    (group,) = find_groups(library)
    assert (group.keep, group.removable) == ("debug", ["debugging-guide"])
    (group,) = find_groups(library, {"debugging-guide": build_usage(reads=3)})
    assert (group.keep, group.removable) == ("debugging-guide", [])


def test_one_copy_for_each_agent_is_no_duplicate(library, skills):
    write_skills(skills, ["debug", "debugging-guide"])
    assert find_groups(library, {"debug": build_usage(["codex"])}) == []


def test_model_adds_groups_only_after_the_next_report(library, skills, monkeypatch):
    testutils.write_skill(
        skills,
        "adr-authoring",
        "Record significant technical decisions with their context and consequences.",
        "Number each record. State the alternatives, the status and who decided.",
    )
    testutils.write_skill(
        skills,
        "adr-writer",
        "Document an architectural choice and the rationale behind it.",
        "Explain the problem, the options considered and the trade-offs.",
    )
    assert list_clusters(library) == []
    monkeypatch.setenv("HF_HOME", MODEL_CACHE_DIRECTORY)
    monkeypatch.delenv("HF_HUB_OFFLINE")
    monkeypatch.delenv("HF_HUB_CACHE")
    assert start_model_download(SearchSettings(meaning=False)) is None
    assert start_model_download(SearchSettings()).wait() == 0
    snapshot = next(Path(MODEL_CACHE_DIRECTORY).glob(f"hub/*/snapshots/{MODEL_REVISION}"), None)
    if not snapshot:
        pytest.skip("The sentence model cannot be downloaded here.")
    testutils.write_file(library.home.settings, f'[search]\nmodel_folder = "{snapshot}"\n')
    assert list_clusters(library) == []
    invalidate_clusters(library)
    assert list_clusters(library) == [["adr-authoring", "adr-writer"]]
    assert len(library.load_embeddings(library.list_names(), lambda: None)) == 2


def test_report_lists_the_groups_with_the_tokens_that_each_saves(cli, user_home):
    write_skills(user_home / ".claude/skills", SKILLS)
    report = cli("report", "--json").json
    assert sorted(sorted(group["skills"]) for group in report["duplicates"]) == FAMILIES
    assert any(group["removable"] for group in report["duplicates"])
    for group in report["duplicates"]:
        assert 10 * len(group["removable"]) <= group["tokens_saved"] <= 40 * len(group["removable"])
