"""The parser state that spans the files of one Claude Code session."""

from dataclasses import dataclass, field

from skillcull.plugin.harnesses.claude_code.prompt_keys import PromptKeyAssigner
from skillcull.plugin.harnesses.claude_code.rows import get_message_text
from skillcull.plugin.transcripts.events import SkillReadEvent
from skillcull.plugin.transcripts.json_values import JsonObject, get_object, get_string
from skillcull.plugin.transcripts.skill_bodies import (
    SkillBody,
    assign_read_directory,
    filter_unlocated_reads,
)


@dataclass
class SessionState:
    """The state that a main thread shares with its subagents, which are read after it."""

    prompt_keys: PromptKeyAssigner = field(default_factory=PromptKeyAssigner)
    seen_rows: set[tuple[str, ...]] = field(default_factory=set)
    forked_skills: set[str] = field(default_factory=set)
    """The prompt id and the skill name of each subagent that starts with a skill's body."""
    commands: dict[str, str] = field(default_factory=dict)
    """By prompt id, the name of the slash command that the user typed."""
    unlocated_reads: list[SkillReadEvent] = field(default_factory=list)
    reads_by_source: dict[str, SkillReadEvent] = field(default_factory=dict)
    """The `Skill` tool's reads, by call id and by the id of the subagent that the call started."""

    def register_row(self, row: JsonObject) -> bool:
        """Add `row` to `seen_rows`, and return whether it is new.

        A resume can append old rows again, and a forked subagent copies its parent's.
        """
        if not (uuid := get_string(row, "uuid")):
            return True
        content_key = get_string(get_object(row, "message"), "id") or get_message_text(row)[:100]
        key = (uuid, get_string(row, "timestamp"), content_key)
        is_new = key not in self.seen_rows
        self.seen_rows.add(key)
        return is_new

    def assign_call_directory(
        self,
        source_id: str,
        body: SkillBody,
        follows_command: bool,
        latest_read: SkillReadEvent | None,
    ) -> bool:
        """Set the directory of the `Skill` call that loaded `body`. Returns False without one."""
        unlocated_reads = self.unlocated_reads
        read = self.reads_by_source.get(source_id)
        if not read or read.directory:
            if follows_command:
                return False
            if assign_read_directory(unlocated_reads, body.directory):
                return True
            read = latest_read  # a skill's name can differ from its directory's
        if not read or read.directory:
            return False
        read.directory = body.directory
        unlocated_reads[:] = filter_unlocated_reads(unlocated_reads)
        return True
