"""Each way of loading a skill is one read, of the directory that was loaded."""

import shutil

import pytest
from testutils import write_skill
from transcript_builders import BUILDERS, ClaudeTranscriptBuilder, GeminiChatBuilder

from skillcull.core.ledger.episodes import storage
from skillcull.core.models.episode import Episode, Read
from skillcull.plugin.common import ids


def list_reads(stored):
    return [[(r.skill, r.via) for r in episode.reads if r.is_direct] for episode in stored]


@pytest.fixture
def same_name_skills(skills, library):
    """Two different skills named alpha. The second is served under a suffixed name."""
    directories = [write_skill(skills / name, "alpha", body=name) for name in ("one", "two")]
    return [library.refresh().get(str(directory)) for directory in directories]


@pytest.mark.parametrize("builder", BUILDERS)
def test_read_is_credited_to_the_loaded_directory(import_files, same_name_skills, builder):
    session = builder("a").add_turn("t1", "One", same_name_skills[1].directory)
    stored = import_files(session.add_turn("t2", "Two", same_name_skills[0].directory).save())
    versions = [read.version for episode in stored for read in episode.reads if read.is_direct]
    assert versions == [same_name_skills[1].version, same_name_skills[0].version]


def test_transcript_corrects_a_hook_read_and_its_carried_copy(
    import_files, ledger, same_name_skills
):
    wrong, loaded = same_name_skills
    read = Read(
        skill=wrong.name, version=wrong.version, via="native", id=ids.derive_read_id("t1", "alpha")
    )
    with ledger.begin_write() as db:
        storage.record_episodes(
            db, [Episode(id=ids.derive_episode_id("s1", "p1"), conversation="s1", reads=[read])]
        )
    chat = (
        ClaudeTranscriptBuilder()
        .add_user_message("One", "p1")
        .load_skill("alpha", loaded.directory)
        .add_user_message("Two", "p2")
    )
    stored = import_files(chat.save())
    assert [[read.version for read in e.reads] for e in stored] == [[loaded.version]] * 2


def test_read_of_a_deleted_skill_is_not_credited_to_a_same_name_skill(
    import_files, user_home, skills
):
    write_skill(skills, "alpha")
    deleted = write_skill(user_home / ".claude/skills", "alpha", body="Other")
    chat = ClaudeTranscriptBuilder().add_user_message("One", "p1").load_skill("alpha", deleted)
    shutil.rmtree(deleted)
    first, second = import_files(
        chat.add_user_message("Two", "p2").load_skill("alpha", "/container/alpha").save()
    )
    assert (first.reads[0].skill[:6], first.reads[0].version) == ("alpha@", None)
    assert second.reads[-1].version is not None


@pytest.mark.parametrize(
    "command",
    ["/alpha now", "<command-name>/alpha</command-name>\n<command-args>now</command-args>"],
)
def test_command_skill_in_a_subagent_is_a_user_read(import_files, command):
    main = (
        ClaudeTranscriptBuilder()
        .add_user_message("First", "p1")
        .add_reply()
        .add_user_message(command, "p2")
    )
    main.add_row("system", subtype="local_command")
    subagent = (
        ClaudeTranscriptBuilder(second=3, isSidechain=True)
        .add_skill_body("/s/alpha", "p2")
        .add_reply()
    )
    subagent.save("s1/subagents/agent-1.jsonl")
    stored = import_files(main.save())
    assert [(e.task, e.tokens) for e in stored] == [("First", 100), ("/alpha now", 100)]
    assert list_reads(stored) == [[], [("alpha", "user")]]


def test_skill_call_that_runs_in_a_subagent_is_one_read(import_files, same_name_skills):
    main = (
        ClaudeTranscriptBuilder()
        .add_user_message("First", "p1")
        .add_tool_call("Skill", skill="alpha")
    )
    subagent = (
        ClaudeTranscriptBuilder(second=2.5, isSidechain=True)
        .add_skill_body(same_name_skills[1].directory, "p1")
        .add_reply()
    )
    subagent.save("s1/subagents/agent-1.jsonl")
    assert list_reads(import_files(main.save())) == [[(same_name_skills[1].name, "native")]]


def test_preloaded_subagent_skills_are_reads(import_files):
    subagent = ClaudeTranscriptBuilder(second=2, isSidechain=True).add_user_message("Help", "p1")
    for name in ("alpha", "beta"):
        header = f"<command-message>{name}</command-message>\n<command-name>{name}</command-name>"
        blocks = (
            f"{header}\n<skill-format>true</skill-format>",
            f"Base directory for this skill: /s/{name}",
        )
        subagent.add_user_message(
            [{"type": "text", "text": block} for block in blocks], "p1", isMeta=True
        )
    subagent.add_reply().save("s1/subagents/agent-1.jsonl")
    stored = import_files(
        ClaudeTranscriptBuilder().add_user_message("First", "p1").add_reply().save()
    )
    assert list_reads(stored) == [[("alpha", "native"), ("beta", "native")]]


def test_streamed_command_skill_in_a_subagent_is_a_user_read(import_files):
    chat = ClaudeTranscriptBuilder(parent_tool_use_id="forked-command-alpha").add_skill_body(
        "/s/alpha"
    )
    assert list_reads(import_files(chat.save_as_stream())) == [[("alpha", "user")]]


def test_attached_skill_file_is_a_user_read(import_files):
    attachment = {"type": "file", "filename": "/s/alpha/SKILL.md"}
    chat = (
        ClaudeTranscriptBuilder()
        .add_user_message("Follow @/s/alpha/SKILL.md", "p1")
        .add_row("attachment", attachment=attachment)
    )
    assert list_reads(import_files(chat.save())) == [[("alpha", "user")]]


def test_gemini_command_belongs_to_the_prompt_after_it(import_files):
    response = {"response": {"output": '<activated_skill name="alpha">Steps'}}
    chat = GeminiChatBuilder("a").add_turn(None, "First")
    chat.add_message("user", content=[{"functionResponse": response}])
    stored = import_files(chat.add_turn(None, "Use the skill alpha").save())
    assert list_reads(stored) == [[], [("alpha", "user")]]
