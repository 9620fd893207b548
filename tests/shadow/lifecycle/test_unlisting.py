"""The `unlist` proposal, on a simulated history."""

import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from listing_history import import_listing_history
from testutils import simulate_episodes, write_file, write_jsonl, write_skill

from skillcull.core.config.settings import LifecycleSettings
from skillcull.core.operations.workspace import open_workspace
from skillcull.plugin.harnesses.native_listings import load_native_listings
from skillcull.shadow.lifecycle.proposals import list_proposals
from skillcull.shadow.lifecycle.review import review_library
from skillcull.shadow.lifecycle.savings import _split_total
from skillcull.shadow.lifecycle.transitions import StateTransition
from skillcull.shadow.lifecycle.unlisting import list_unlisting_notes, suggest_unlistings
from skillcull.shadow.usage.duplicates.model import DuplicateGroup

DESCRIPTIONS = {
    "brass": "Polishes brass door handles.",
    "bread": "Bakes sourdough loaves.",
    "knives": "Sharpens kitchen knives.",
    "taxes": "Files quarterly tax returns.",
}
SETTINGS = LifecycleSettings()


@pytest.fixture
def claude_skills(user_home):
    for name, description in DESCRIPTIONS.items():
        write_skill(user_home / ".claude/skills", name, description, body=description)
    return user_home / ".claude/skills"


def load_review():
    with open_workspace() as workspace, workspace.ledger.begin_read() as db:
        listings = load_native_listings(workspace.library)
        return review_library(db, workspace.library, listings=listings)


def suggest_names(review, duplicates=(), missed=(), planned=()):
    transitions = suggest_unlistings(review, SETTINGS, planned, duplicates, missed)
    return {transition.status.name: transition.duplicate_of for transition in transitions}


def test_apply_unlists_the_unread_skills_without_an_install(cli, claude_skills, user_home, home):
    settings = write_file(user_home / ".claude/settings.json", '{\n\t"theme": "dark"\n}')
    write_skill(claude_skills, "manual", header="disable-model-invocation: true\n")
    import_listing_history(cli, [*DESCRIPTIONS, "manual"], "claude-code", reads={20: ["bread"]})
    write_skill(claude_skills, "new", "Waters orchids.")
    cli("pin", "taxes")
    write_file(home.settings, "lifecycle.auto_apply = ['retire', 'stabilise']")
    assert "Nothing needed changing" in cli("cycle").out

    report = cli("report", "--json", "--fail-on", "unlist", code=3).json
    proposals = {p["skill"]: p for p in report["proposals"]}
    assert {name: p["action"] for name, p in proposals.items()} == {
        "brass": "unlist",
        "knives": "unlist",
    }
    assert proposals["brass"]["reasons"] == [
        "It was listed in 25 conversations over 19 days, and never read."
    ]
    total = sum(p["tokens_saved"] for p in proposals.values())
    assert total == sum(
        s["usage"]["listing_tokens"] for s in report["skills"] if s["name"] in proposals
    )
    assert cli("report", "--json", "--since", "2d").json["proposals"] == report["proposals"]

    output = cli("apply", "--yes").out
    assert "unlist 2 unread skills:" in output
    assert f"Each conversation saves about {total} tokens in Claude Code." in output
    assert json.loads(settings.read_text())["skillOverrides"] == dict.fromkeys(
        proposals, "user-invocable-only"
    )
    assert "brass: active -> active, unlisted" in cli("history").out
    assert cli("export", "audit").lines[-1]["after"]["unlisted"] is True
    assert "nothing to apply" in cli("apply", "unlist").out
    cli("rollback")
    assert settings.read_text() == '{\n\t"theme": "dark"\n}'
    assert "nothing to apply" in cli("apply", "--policy", "fitness").out

    write_file(home.settings, "lifecycle.auto_apply = ['unlist']")
    assert "knives: active -> active, unlisted" in cli("cycle").out


@pytest.mark.parametrize(("days", "conversation_count"), [(10, 40), (40, 19)])
def test_short_history_is_explained(cli, claude_skills, days, conversation_count):
    import_listing_history(
        cli, [*DESCRIPTIONS], "claude-code", days=days, conversation_count=conversation_count
    )
    review = load_review()
    assert suggest_names(review) == {}
    (note,) = list_unlisting_notes(review, SETTINGS)
    assert "4 unread skills: that takes 20 conversations over 14 days" in note
    assert f"the longest has {conversation_count} conversations" in note


def test_exemptions_and_duplicates(cli, claude_skills):
    reads = {5: ["knives"], 60: ["bread"], 95: ["taxes"]}
    import_listing_history(
        cli, [*DESCRIPTIONS], "claude-code", days=60, conversation_count=100, reads=reads
    )
    review = load_review()
    skills = {skill.status.name: skill for skill in review.assessed_skills}

    def build_groups(keep, *others):
        fields = {
            "skills": [keep, *others],
            "removable": list(others),
            "keep_reason": "it is short",
        }
        return [DuplicateGroup.model_construct(keep=keep, **fields)]

    # `bread` is past the thresholds of a skill that was never read, but not past its own.
    assert suggest_names(review) == {"brass": None, "knives": None}
    assert suggest_names(review, missed=["brass"]) == {"knives": None}
    assert suggest_names(review, build_groups("brass", "knives")) == suggest_names(review)
    assert suggest_names(review, build_groups("knives", "brass", "bread")) == {
        "brass": None,
        "bread": "knives",
    }
    retirement = StateTransition(skills["taxes"].status, "retire", [])
    assert "bread" not in suggest_names(review, build_groups("taxes", "bread"), (), [retirement])
    skills["brass"].assessment.verdict = "helps"
    tested = replace(skills["knives"], status=replace(skills["knives"].status, p=0.5))
    assert suggest_names(replace(review, assessed_skills=[skills["brass"], tested])) == {}
    with open_workspace() as workspace:
        listings = load_native_listings(workspace.library)
        assert list_proposals(workspace, listings=listings, is_history_complete=False) == []


def test_unconnected_codex_saves_tokens_only_after_install(cli, user_home):
    config = write_file(user_home / ".codex/config.toml", "")
    write_skill(user_home / ".agents/skills", "brass")
    import_listing_history(cli, ["brass"], "codex")
    output = cli("apply", "--yes").out
    assert "Each conversation saves" not in output
    assert "Codex will keep listing brass: run `skillcull install codex`" in output
    assert "After `skillcull install`, each saves about" in output
    assert config.read_text() == ""
    (note,) = list_unlisting_notes(load_review(), SETTINGS)
    assert note.startswith("Codex still lists the unlisted brass")
    cli("install", "codex", "--yes")
    assert "brass/SKILL.md" in config.read_text()


def test_report_proposes_every_harmful_skill_but_a_cycle_keeps_its_quota(
    cli, skills, tmp_path, home
):
    names = [f"bad-{index}" for index in range(7)]
    for name in names:
        write_skill(skills, name)
    episodes = [episode for name in names for episode in simulate_episodes(name, 60, 0.05, 0.95)]
    cli("import", write_jsonl(tmp_path / "log.jsonl", episodes))
    proposals = cli("report", "--json").json["proposals"]
    assert sorted((p["skill"], p["action"]) for p in proposals) == [(n, "retire") for n in names]
    write_file(home.settings, "lifecycle.auto_apply = ['retire']")
    assert cli("cycle").out.count("-> retired") == 3
    assert cli("apply", "retire", "--yes").out.count("-> retired") == 4


@given(st.integers(0, 10**5), st.dictionaries(st.text(), st.integers(1, 500), min_size=1))
def test_shares_sum_to_the_total(total, weights):
    shares = dict(_split_total(total, weights))
    assert sum(shares.values()) == total
    assert min(shares.values()) >= 0
    assert dict(_split_total(sum(weights.values()), weights)) == weights
