"""What each agent lists. The expected text and budgets are those of the real clients."""

import json
import time

import pytest
from testutils import publish_decision, write_file, write_skill

from skillcull.plugin.harnesses.native_listings import load_native_listings

CLAUDE_BUNDLED_LENGTH = 6_316


@pytest.fixture
def load_listing(library):
    return lambda harness: next(
        listing for listing in load_native_listings(library.refresh()) if listing.harness == harness
    )


def render_lines(listing):
    lines = listing.render(listing.entries, None).lines
    return {
        entry.skill: line for entry, line in zip(listing.entries, lines, strict=True) if entry.skill
    }


def write_special_skills(root):
    write_skill(root, "plain")
    write_skill(root, "manual", header="disable-model-invocation: true\n")
    write_skill(root, "conditional", header="paths: src/**\n")
    write_file(root / "undescribed/SKILL.md", "---\nname: undescribed\n---\n# Title\n")
    explicit = write_skill(root, "explicit")
    write_file(explicit / "agents/openai.yaml", "policy:\n  allow_implicit_invocation: false\n")


@pytest.mark.parametrize(
    ("harness", "directory", "expected"),
    [
        ("claude-code", ".claude", {"plain", "undescribed", "explicit"}),
        ("codex", ".codex", {"plain", "manual", "conditional"}),
        ("gemini-cli", ".gemini", {"plain", "manual", "conditional", "explicit"}),
        ("opencode", ".config/opencode", {"plain", "manual", "conditional", "explicit"}),
    ],
)
def test_each_agent_honours_only_its_own_flags(
    user_home, load_listing, harness, directory, expected
):
    write_special_skills(user_home / directory / "skills")
    assert set(render_lines(load_listing(harness))) == expected
    publish_decision("plain", state="retired")
    assert set(render_lines(load_listing(harness))) == expected - {"plain"}


def test_only_installed_agents_have_a_listing(user_home, library):
    write_skill(user_home / ".agents/skills", "shared")
    assert load_native_listings(library.refresh()) == []
    (user_home / ".claude").mkdir()
    (user_home / ".codex").mkdir()
    claude, codex = load_native_listings(library)
    assert render_lines(claude) == {}
    assert render_lines(codex) == {"shared": "- shared: (file: r0/shared/SKILL.md)\n"}


def test_claude_formats_and_shadows(user_home, project, load_listing):
    root = user_home / ".claude/skills"
    write_skill(root, "alias", "A <b>.", header="when_to_use: Later.\n", directory_name="renamed")
    write_skill(root, "long", "x" * 2000)
    for name in ("bare", "denied", "off"):
        write_skill(root, name)
    write_skill(project / ".claude/skills", "denied", "Shadowed.")
    settings = {
        "skillOverrides": {"bare": "name-only", "off": "off"},
        "permissions": {"deny": ["Skill(denied)"]},
    }
    write_file(user_home / ".claude/settings.json", json.dumps(settings))
    assert list(render_lines(load_listing("claude-code")).values()) == [
        "- bare\n",
        "- denied: Does a thing.\n",
        f"- long: {'x' * 1535}…\n",
        "- renamed (alias): A &lt;b&gt;. - Later.\n",
    ]


def test_claude_drops_the_least_used_descriptions(user_home, load_listing, monkeypatch):
    for name in "abcd":
        write_skill(user_home / ".claude/skills", name, "x" * 298)
    write_file(user_home / ".claude/commands/git/sync.md", "x" * 298)
    now, day = time.time() * 1000, 86_400_000
    usage = {
        "b": {"usageCount": 30, "lastUsedAt": now - 200 * day},
        "c": {"usageCount": 5, "lastUsedAt": now - 7 * day},
        "git:sync": {"usageCount": 4, "lastUsedAt": now},
        "d": "invalid",
    }
    write_file(user_home / ".claude.json", json.dumps({"skillUsage": usage}))
    listing = load_listing("claude-code")
    for description_count, dropped in ((1, "bcad"), (2, "cad"), (4, "d"), (5, "")):
        budget = CLAUDE_BUNDLED_LENGTH + 100 + 300 * description_count
        monkeypatch.setenv("SLASH_COMMAND_TOOL_CHAR_BUDGET", str(budget))
        assert [entry.skill for entry in listing.render(listing.entries, None).dropped] == list(
            dropped
        )


@pytest.mark.parametrize(
    ("settings", "budget"),
    [
        ({}, 10_000),
        ({"model": "haiku"}, 10_000),
        ({"model": "claude-opus-4-7"}, 10_000),
        ({"model": "claude-sonnet-4-6[1m]"}, 10_000),
        ({"model": "claude-sonnet-4-6"}, 2_000),
        ({"model": "us.anthropic.claude-sonnet-4-20250514-v1:0"}, 2_000),
        ({"model": "opus", "env": {"ANTHROPIC_DEFAULT_OPUS_MODEL": "claude-opus-4-6"}}, 2_000),
        ({"skillListingBudgetFraction": 0.02}, 20_000),
        ({"skillListingBudgetFraction": "nan", "model": [], "env": 3}, 10_000),
    ],
)
def test_claudes_budget_follows_the_model(user_home, load_listing, settings, budget):
    write_file(user_home / ".claude/settings.json", json.dumps(settings))
    assert load_listing("claude-code").render([], None).budget == budget


@pytest.mark.parametrize(
    ("budget", "truncated", "dropped"), [(5000, 0, 0), (500, 9, 0), (100, 0, 10)]
)
def test_codex_shortens_descriptions_equally(user_home, load_listing, budget, truncated, dropped):
    for index in range(10):
        write_skill(user_home / ".codex/skills", f"s{index}", "x" * (400 if index else 5))
    write_file(
        user_home / ".codex/config.toml",
        "features.omit_skill_descriptions = false\n"
        f"[skills]\nmax_context_tokens = {budget}\nbundled.enabled = false\n",
    )
    listing = load_listing("codex")
    rendered = listing.render(listing.entries, None)
    assert (len(rendered.truncated), len(rendered.dropped)) == (truncated, dropped)
    assert len({len(line) for line in rendered.lines[1:] if line}) == 1
    assert len("".join(rendered.lines)) <= 4 * budget


def test_opencode_lists_its_configured_paths(user_home, load_listing, monkeypatch):
    write_skill(user_home / "shared/deep", "configured")
    write_skill(user_home / ".claude/skills", "external")
    config = '{"skills": {"paths": ["~/shared", "missing", 3, ""]}, /* comment */}'
    write_file(user_home / ".config/opencode/opencode.jsonc", config)
    assert set(render_lines(load_listing("opencode"))) == {"configured", "external"}
    monkeypatch.setenv("OPENCODE_DISABLE_CLAUDE_CODE", "1")
    assert set(render_lines(load_listing("opencode"))) == {"configured"}
