"""Claude Code's skill listing. Past its budget, the least used skills keep only their names."""

import os
import re
import time
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from rich.cells import cell_len

from skillcull.core.config.harness_paths import (
    get_claude_directory,
    get_claude_state_file,
    get_table,
    list_claude_settings_files,
    list_project_directories,
    read_table,
)
from skillcull.core.library.discovery.plugins import find_plugins
from skillcull.core.library.discovery.precedence import get_native_name
from skillcull.core.models.native_listing import ListingEntry, RenderedListing
from skillcull.core.models.skill import is_user_only
from skillcull.core.utils.frontmatter import extract_first_paragraph, parse_document
from skillcull.core.utils.text import decode_text
from skillcull.plugin.agent_config.user_config import SkillAccess, merge_configs
from skillcull.plugin.harnesses.claude_code.access import load_listing_rule
from skillcull.plugin.harnesses.listing_format import (
    ListingFormat,
    LocatedSkill,
    get_positive_number,
    get_text_field,
)

_BUDGET_FRACTION = 0.01
_MAX_DESCRIPTION_LENGTH = 1_536
_MAX_COMMAND_BYTES = 2**20
_BUNDLED_LENGTH = 6_316
"""The characters of the bundled skills, which keep their descriptions at any budget."""
_OLDER_MODEL = re.compile(r"claude-3|haiku-4|(opus|sonnet)-4(-[0-6])?(?![-.]?\d(?!\d{7}))")
"""These have a window of 200,000 tokens, of 4 characters each. Newer ones have 1,000,000 of 3."""
_USAGE_HALF_LIFE_MILLISECONDS = 7 * 86_400_000
_MIN_USAGE_WEIGHT = 0.1


class Listing(ListingFormat):
    def build_entries(self, skills: Sequence[LocatedSkill]) -> Iterator[ListingEntry]:
        get_access = load_listing_rule(self.config, self.library.project)
        overrides, personal = (
            get_table(self._settings, "skillOverrides"),
            str(get_claude_directory()),
        )
        entries = []
        for skill, location in skills:
            # A skill with `paths` is listed only after the agent opens a matching file.
            if is_user_only(skill.frontmatter) or skill.frontmatter.get("paths"):
                continue
            if get_access(skill, location) is not SkillAccess.ENABLED:
                continue
            name = get_native_name(skill, location, "claude-code")
            parts = (skill.description, get_text_field(skill, "when_to_use"))
            description = " - ".join(filter(None, parts))
            if not location.plugin and overrides.get(name) == "name-only":
                description = ""
            if skill.declared_name != name.rpartition(":")[2] and "/" not in skill.declared_name:
                name += f" ({skill.declared_name})"
            rank = 3 if location.plugin else not location.path.startswith(personal)
            entries.append((rank, location.path, ListingEntry(skill.name, name, description)))
        entries += [(2, entry.name, entry) for entry in self._load_commands()]
        return (entry for *_, entry in sorted(entries, key=lambda item: item[:2]))

    def render(self, entries: Sequence[ListingEntry], model: str | None) -> RenderedListing:
        budget, characters_per_token = self._compute_budget(model)
        setting = self._settings.get("skillListingMaxDescChars")
        max_length = int(get_positive_number(setting, _MAX_DESCRIPTION_LENGTH))
        lines = [f"- {entry.name}\n" for entry in entries]
        remaining = budget - _BUNDLED_LENGTH - sum(map(len, lines))
        truncated, dropped = [], []
        priorities = [
            -self._usage_scores.get(entry.name.partition(" (")[0], 0) for entry in entries
        ]
        for index in sorted(range(len(entries)), key=priorities.__getitem__):
            if not (entry := entries[index]).description:
                continue
            text, width = _format_description(entry.description, max_length)
            if width > remaining:
                dropped.append(entry)
                continue
            lines[index], remaining = f"- {entry.name}{text}\n", remaining - width
            if len(entry.description) > max_length:
                truncated.append(entry)
        tokens = budget // characters_per_token
        return RenderedListing(lines, tokens, bool(dropped), truncated, dropped)

    def _compute_budget(self, model: str | None) -> tuple[int, int]:
        """Return the budget in characters, and the characters that count as one token."""
        variables = {**os.environ, **get_table(self._settings, "env")}
        configured = str(variables.get("ANTHROPIC_MODEL") or self._settings.get("model") or "")
        name = (model or configured).lower()
        alias = name.removesuffix("[1m]")
        alias_target = variables.get(f"ANTHROPIC_DEFAULT_{alias.upper()}_MODEL")
        resolved = str(alias_target or alias).lower()
        is_older = bool(_OLDER_MODEL.search(resolved))
        # Transcripts, which supply `model`, omit the suffix.
        is_large = "[1m]" in configured.lower() + name + resolved or not is_older
        if str(variables.get("CLAUDE_CODE_DISABLE_1M_CONTEXT")).lower() in ("1", "true"):
            is_large = False
        window, characters_per_token = 1_000_000 if is_large else 200_000, 4 if is_older else 3
        setting = self._settings.get("skillListingBudgetFraction")
        default = window * characters_per_token * get_positive_number(setting, _BUDGET_FRACTION)
        budget = get_positive_number(variables.get("SLASH_COMMAND_TOOL_CHAR_BUDGET"), default)
        return int(budget), characters_per_token

    def _load_commands(self) -> Iterator[ListingEntry]:
        project = self.library.project
        levels = (directory / ".claude" for directory in list_project_directories(project))
        prefixes = dict.fromkeys([get_claude_directory(), *levels], "")
        plugins = (plugin for plugin in find_plugins(project) if plugin.harness == "claude-code")
        prefixes |= {plugin.root: f"{plugin.name}:" for plugin in plugins}
        for root, prefix in prefixes.items():
            for path in (root / "commands").rglob("*.md"):
                name = ":".join(path.relative_to(root / "commands").with_suffix("").parts)
                if description := _read_command_description(path):
                    yield ListingEntry(None, prefix + name, description)

    @cached_property
    def _settings(self) -> dict[str, Any]:
        return merge_configs(
            map(self.config.read, list_claude_settings_files(self.library.project))
        )

    @cached_property
    def _usage_scores(self) -> dict[str, float]:
        """Claude Code's own ranking: its count of uses, decayed since the last one."""
        scores, now = {}, time.time() * 1000
        for name, usage in read_table(get_claude_state_file(), "skillUsage").items():
            match usage:
                case {"usageCount": int(count), "lastUsedAt": int(last) | float(last)}:
                    weight = 0.5 ** (max(now - last, 0) / _USAGE_HALF_LIFE_MILLISECONDS)
                    scores[name] = count * max(weight, _MIN_USAGE_WEIGHT)
        return scores


@lru_cache(maxsize=8192)
def _format_description(description: str, max_length: int) -> tuple[str, int]:
    """Return the text after the name, and its width: a CJK character counts twice."""
    if len(description) > max_length:
        description = description[: max_length - 1] + "…"
    text = ": " + description.replace("<", "&lt;").replace(">", "&gt;")
    return text, len(text) if text.isascii() else cell_len(text)


def _read_command_description(path: Path) -> str:
    """Return an empty string for a command that is not listed."""
    try:
        if not path.is_file() or path.stat().st_size > _MAX_COMMAND_BYTES:
            return ""
        fields, body = parse_document(decode_text(path.read_bytes()))
    except OSError:
        return ""
    return (
        ""
        if is_user_only(fields)
        else str(fields.get("description") or extract_first_paragraph(body))
    )
