"""The results of `ToolService`, and their rendering as tool responses."""

from collections.abc import Mapping
from typing import NamedTuple

from skillcull.core.models.skill import Skill
from skillcull.core.releases.slate import ContractCheck
from skillcull.core.utils.text import replace_unprintable
from skillcull.plugin.common import responses


class SlateResult(NamedTuple):
    episode_id: str
    skills: list[Skill]

    def render_text(self) -> str:
        return responses.format_slate(self.episode_id, self.skills)


class EntryNotes(NamedTuple):
    """Notes for the model that precede a skill's entry file."""

    missing_programs: Mapping[str, str]
    unresolved_variables: Mapping[str, str]
    has_inline_commands: bool
    is_remote: bool

    def render_text(self) -> str:
        return replace_unprintable(
            responses.format_missing_programs(self.missing_programs, self.is_remote)
            + responses.format_expansion_notes(self.unresolved_variables, self.has_inline_commands)
        )


class TextPageResult(NamedTuple):
    skill: Skill
    text: str
    page: int
    page_count: int
    contract_check: ContractCheck | None
    notes: EntryNotes | None
    """None for a bundled file."""

    def render_text(self) -> str:
        header = ""
        if self.notes and self.page == 1:
            header = replace_unprintable(
                responses.format_contract_warning(self.contract_check)
                + self.notes.render_text()
                + responses.format_bundled_files_note(self.skill, self.notes.is_remote)
            )
        return header + self.text + responses.format_page_footer(self.page, self.page_count)


class BinaryFileResult(NamedTuple):
    skill: Skill
    path: str
    size: int
    is_remote: bool

    def render_text(self) -> str:
        return responses.format_binary_file(self.skill, self.path, self.size, self.is_remote)
