"""Codex's skill listing: names and paths, and descriptions only if the user enables them."""

import os
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from skillcull.core.config.harness_paths import (
    get_codex_directory,
    get_table,
    list_project_directories,
)
from skillcull.core.library.discovery.precedence import get_native_name
from skillcull.core.models.native_listing import ListingEntry, RenderedListing
from skillcull.core.models.skill import CODEX_SETTINGS_PATH, Skill, allows_implicit_invocation
from skillcull.core.utils.frontmatter import parse_frontmatter
from skillcull.core.utils.text import decode_text
from skillcull.plugin.agent_config.user_config import SkillAccess, merge_configs
from skillcull.plugin.harnesses.codex.access import load_access_rule
from skillcull.plugin.harnesses.listing_format import (
    ListingFormat,
    LocatedSkill,
    get_positive_number,
    get_text_field,
)

_CONTEXT_WINDOW = 272_000
_BUDGET_FRACTION = 0.02
_MAX_CONFIGURED_BUDGET = 10_000
_MAX_DESCRIPTION_LENGTH = 1_024
_BYTES_PER_TOKEN = 4
_ROOT_TABLE_TOKENS = 50
# The four bundled skills share the budget. Only the lengths of their lines matter.
_BUNDLED_ENTRIES = [
    ListingEntry(None, name, "x" * length, f"r1/{name}/SKILL.md")
    for name, length in (
        ("imagegen", 570),
        ("openai-docs", 624),
        ("skill-creator", 106),
        ("skill-installer", 225),
    )
]


class Listing(ListingFormat):
    def build_entries(self, skills: Sequence[LocatedSkill]) -> Iterator[ListingEntry]:
        get_access = load_access_rule(self.config, self.library.project)
        has_descriptions = self._get_setting("features", "omit_skill_descriptions") is False
        bundled = (
            () if self._get_setting("skills", "bundled", "enabled") is False else _BUNDLED_ENTRIES
        )
        entries = []
        for skill, location in skills:
            description = " ".join(get_text_field(skill, "description").split())
            is_enabled = get_access(skill, location) is SkillAccess.ENABLED
            if description and is_enabled and self._is_implicit(skill):
                # A short alias replaces the skills directory.
                directory = location.path.rpartition("/skills/")[2].lstrip("/")
                name, path = (
                    get_native_name(skill, location, "codex"),
                    f"r0/{directory}/{skill.entry}",
                )
                is_personal = "/plugins/" in location.path or not self._is_in_project(location.path)
                entries.append(
                    (is_personal, name, ListingEntry(skill.name, name, description, path))
                )
        entries.sort(key=lambda item: item[:2])
        for entry in (*bundled, *(item[2] for item in entries)):
            yield entry if has_descriptions else entry._replace(description="")

    def render(self, entries: Sequence[ListingEntry], model: str | None) -> RenderedListing:
        window = get_positive_number(self._get_setting("model_context_window"), _CONTEXT_WINDOW)
        configured = get_positive_number(self._get_setting("skills", "max_context_tokens"), 0)
        budget = int(min(configured, _MAX_CONFIGURED_BUDGET) or window * _BUDGET_FRACTION)
        remaining = budget - _ROOT_TABLE_TOKENS

        def format_lines(max_length: int) -> list[str]:
            return [_format_line(entry, max_length) for entry in entries]

        def count_tokens(max_length: int) -> int:
            return sum(map(_count_line_tokens, format_lines(max_length)))

        max_length = _MAX_DESCRIPTION_LENGTH
        if is_over_budget := count_tokens(max_length) > remaining:
            # Every description is cut to the same length, which may be 0.
            max_length = 0
            if count_tokens(0) < remaining:
                max_length = (
                    bisect_right(range(_MAX_DESCRIPTION_LENGTH), remaining, key=count_tokens) - 1
                )
        lines, truncated, dropped = [], [], []
        for entry, line in zip(entries, format_lines(max_length), strict=True):
            is_omitted = _count_line_tokens(line) > remaining
            lines.append("" if is_omitted else line)
            remaining -= _count_line_tokens(lines[-1])
            if is_omitted or (entry.description and not max_length):
                dropped.append(entry)
            elif len(entry.description) > max_length:
                truncated.append(entry)
        return RenderedListing(lines, budget, is_over_budget, truncated, dropped)

    def _is_implicit(self, skill: Skill) -> bool:
        """Codex ignores `disable-model-invocation`, so `model_invocable` does not decide this."""
        if skill.model_invocable or CODEX_SETTINGS_PATH not in skill.files:
            return True
        text = decode_text(self.library.read_file(skill, CODEX_SETTINGS_PATH))
        return allows_implicit_invocation(parse_frontmatter(text))

    def _is_in_project(self, path: str) -> bool:
        return path.startswith(self._project_prefixes)

    @cached_property
    def _project_prefixes(self) -> tuple[str, ...]:
        directories = list_project_directories(self.library.project)
        return tuple(os.path.join(directory, ".") for directory in directories)

    @cached_property
    def _settings(self) -> dict[str, Any]:
        levels = reversed(list_project_directories(self.library.project))
        directories = [get_codex_directory(), *(level / ".codex" for level in levels)]
        return merge_configs(self.config.read(path / "config.toml") for path in directories)

    def _get_setting(self, *keys: str) -> object:
        return get_table(self._settings, *keys[:-1]).get(keys[-1])


def _format_line(entry: ListingEntry, max_length: int) -> str:
    description = entry.description[:max_length]
    return f"- {entry.name}: {description}{' ' if description else ''}(file: {entry.path})\n"


def _count_line_tokens(line: str) -> int:
    return -(-len(line.encode(errors="replace")) // _BYTES_PER_TOKEN)
