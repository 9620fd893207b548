"""Cost, use and exposure, from a real ledger and real skill directories."""

import json
import os
import random
import time
from datetime import UTC, datetime

import pytest
from testutils import publish_decision, write_file, write_skill

from skillcull.core.ledger.episodes.storage import record_episodes
from skillcull.core.models.episode import Episode
from skillcull.core.operations.workspace import open_workspace
from skillcull.plugin.harnesses.native_listings import load_native_listings
from skillcull.shadow.lifecycle.review import review_library
from skillcull.shadow.usage.scope import ReportScope
from skillcull.shadow.usage.skill_usage import compute_listing_savings, compute_tokens_saved

DAY = 86_400
NOW = time.time()


def build_episode(day, harness="claude-code", listed=(), read=(), via="native", **fields):
    """`day` is relative to the present, at which the test creates its skill directories."""
    defaults = {
        "id": f"{harness}{day}{fields}",
        "conversation": f"{harness}{day}",
        "time": datetime.fromtimestamp(NOW + day * DAY, UTC),
        "offers": [{"skill": name, "offered": True} for name in listed],
        "reads": [{"skill": name, "via": via} for name in read],
    }
    return Episode(harness=harness, **defaults | fields)


def load_review(episodes=(), **scope):
    with open_workspace() as workspace:
        with workspace.ledger.begin_write() as db:
            record_episodes(db, list(episodes))
        listings = load_native_listings(workspace.library)
        with workspace.ledger.begin_read() as db:
            return review_library(db, workspace.library, ReportScope(**scope), listings)


def get_unread_exposure(usage):
    return {
        name: (s.conversations_since_read, s.days_since_read) for name, s in usage.skills.items()
    }


@pytest.fixture
def claude_skills(user_home):
    return user_home / ".claude/skills"


@pytest.fixture
def opencode_skills(user_home):
    return user_home / ".config/opencode/skills"


def test_reads_are_counted_by_agent_and_project(claude_skills):
    write_skill(claude_skills, "pdf", body="word " * 1000)
    usage = load_review(
        [
            build_episode(-9, listed=["pdf"], read=["pdf", "pdf"], project="/a"),
            build_episode(-8, read=["pdf"], via="user", project="/a", conversation="claude-code-9"),
            build_episode(-7, read=["pdf"], via="carried", conversation="claude-code-9"),
            build_episode(-6, "codex", read=["pdf", "removed"], project="/b"),
            build_episode(-5, read=["pdf"], via="fetched"),
            build_episode(-4, listed=["pdf"]),
            build_episode(-1, listed=["pdf"], read=["pdf"], canary="c1"),
        ]
    ).usage
    pdf = usage.skills["pdf"]
    assert (pdf.reads, pdf.read_conversations, usage.conversations) == (3, 2, 4)
    assert pdf.last_read.timestamp() == pytest.approx(NOW - 6 * DAY, abs=1)
    assert {name: use.reads for name, use in pdf.by_agent.items()} == {"claude-code": 2, "codex": 1}
    assert {name: use.reads for name, use in pdf.by_project.items()} == {"/a": 2, "/b": 1}
    assert (pdf.listed_conversations, pdf.conversations_since_read) == (3, 2)
    assert 1000 <= pdf.read_tokens <= 1200
    assert pdf.total_tokens == 3 * pdf.listing_tokens + 3 * pdf.read_tokens
    assert (usage.skills["removed"].reads, usage.skills["removed"].listing_tokens) == (1, 0)


def test_a_new_reinstalled_or_resumed_skill_does_not_look_unread(claude_skills):
    days_listed = {
        "old": range(-30, 0),
        "late": range(-3, 0),
        "reinstalled": [*range(-30, -10), -2, -1],
        "missed-once": [*range(-30, -10), *range(-9, 0)],
        "new": [],
        "resumed": [],
    }
    for name in days_listed:
        os.utime(write_skill(claude_skills, name), (NOW - 300 * DAY,) * 2)
    bundled = ["init", "loop", "run"]
    episodes = [
        build_episode(
            day, listed=[*bundled, *(n for n, days in days_listed.items() if day in days)]
        )
        for day in range(-30, 0)
    ]
    # Slates, which do not show that the other skills were absent.
    episodes += [build_episode(-0.9 + index / 100, listed=["run"]) for index in range(9)]
    episodes.append(build_episode(-0.5, listed=["resumed"], conversation="claude-code-30"))
    assert get_unread_exposure(load_review(episodes).usage) == {
        "old": (30, 29),
        "late": (3, 2),
        "reinstalled": (2, 1),
        "missed-once": (29, 29),
        "new": (0, 0),
        "resumed": (1, 0),
    }


def test_without_listings_only_later_conversations_count(opencode_skills, project):
    os.utime(write_skill(opencode_skills, "unpacked"), (NOW - 300 * DAY,) * 2)
    write_skill(opencode_skills, "used")
    write_skill(project / ".opencode/skills", "local")
    withheld = [{"skill": "unpacked", "offered": False, "p": 0.5}]
    usage = load_review(
        [
            build_episode(-20, "opencode", read=["used"]),
            *(build_episode(day, "opencode", project="/other") for day in (-10, 1, 2)),
            build_episode(3, "opencode", project=str(project)),
            build_episode(4, "opencode", offers=withheld),
            build_episode(5, "gemini-cli"),
            build_episode(6, "agent-that-logs-no-reads"),
        ]
    ).usage
    assert get_unread_exposure(usage) == {"unpacked": (3, 2), "used": (5, 14), "local": (1, 0)}
    assert usage.skills["unpacked"].first_seen.timestamp() > NOW - 1


def test_modification_times_count_after_a_restored_backup(opencode_skills):
    for name, day in (("used", -50), ("unread", -15), ("new", 0)):
        os.utime(write_skill(opencode_skills, name), (NOW + day * DAY,) * 2)
    episodes = [build_episode(day, "opencode") for day in (-20, -10, -5)]
    usage = load_review([build_episode(-30, "opencode", read=["used"]), *episodes]).usage
    assert get_unread_exposure(usage) == {"used": (3, 15), "unread": (2, 5), "new": (0, 0)}


def test_skills_of_no_known_agent_have_a_plain_cost(skills):
    for name in ("listed", "unlisted", "retired"):
        write_skill(skills, name)
    write_skill(skills, "manual", header="disable-model-invocation: true\n")
    publish_decision("unlisted", unlisted=True)
    publish_decision("retired", state="retired")
    usage = load_review().usage
    assert [name for name, skill in usage.skills.items() if skill.listing_tokens] == ["listed"]
    assert compute_tokens_saved(usage, usage.skills) == usage.listing_tokens > 0
    assert usage.agents == compute_listing_savings(usage, ["listed"]) == {}


def test_savings_equal_the_change_in_cost_past_a_budget(user_home, claude_skills):
    rng = random.Random(0)
    names = [f"skill-{index}" for index in range(12)]
    for name in names:
        write_skill(claude_skills, name, "word " * rng.randint(40, 80))
    settings = {"model": "claude-sonnet-4-6"}
    write_file(user_home / ".claude/settings.json", json.dumps(settings))
    before = load_review().usage
    assert before.agents["claude-code"].dropped
    assert compute_tokens_saved(before, names[:1]) < before.skills[names[0]].listing_tokens / 2
    for count in (3, 9, 12):
        removed = rng.sample(names, count)
        settings["skillOverrides"] = dict.fromkeys(removed, "off")
        write_file(user_home / ".claude/settings.json", json.dumps(settings))
        change = before.listing_tokens - load_review().usage.listing_tokens
        assert compute_listing_savings(before, removed) == {"claude-code": max(change, 0)}


def test_a_scope_filters_usage_and_statistics(claude_skills, database):
    write_skill(claude_skills, "pdf")
    load_review(
        build_episode(day, listed=["pdf"], read=read, model=model, project=project)
        for day, read, model, project in (
            (-9, [], "gpt-5", "/src/api"),
            (-8, ["pdf"], "openai/GPT-5", "/src/api/web"),
            (-7, ["pdf"], "gpt-5-mini", "/src/api-v2"),
            (-6, [], "claude-opus-4-6-20260101", None),
        )
    )
    for scope, episode_count, read_count in (
        ({"model": "gpt-5"}, 2, 1),
        ({"model": "GPT"}, 3, 2),
        ({"model": "opus 4.6"}, 1, 0),
        ({"model": "%"}, 0, 0),
        ({"project": "/src/api"}, 2, 1),
        ({"project": "api"}, 1, 0),
        ({"project": "/src", "since": NOW - 7.5 * DAY}, 1, 1),
    ):
        review = load_review(**scope)
        usage, pdf = review.usage, review.usage.skills["pdf"]
        assert (len(review.log), usage.matched.episodes) == (episode_count, episode_count), scope
        assert (pdf.reads, pdf.listed_conversations) == (read_count, episode_count), scope
        assert len(review.log.select_uses(review.log.versions.values())) == read_count, scope
    assert (usage.matched.models, usage.matched.projects) == (["gpt-5-mini"], ["/src/api-v2"])
    # A read in another project shows that the skill is still needed.
    assert load_review(project="api").usage.skills["pdf"].conversations_since_read == 0
