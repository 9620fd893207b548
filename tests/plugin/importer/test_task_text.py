"""The task is what the user typed, including mid-turn."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from transcript_builders import BUILDERS, ClaudeTranscriptBuilder, GeminiChatBuilder

from skillcull.core.ledger.episodes.erasure import ErasureScope, forget_episodes
from skillcull.core.models.prompt_text import strip_injected_context
from skillcull.plugin.common import ids

OPENED_FILE = "<ide_opened_file>a.py is open</ide_opened_file>"
CODEX_CONTEXT = (
    "# Context from my IDE setup:\n\n## Open tabs:\n- a.py\n\n## My request for Codex:\n"
)


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        (f"{OPENED_FILE}\n<ide_selection>x</ide_selection> Fix it", "Fix it"),
        (
            "Fix it\n<system-reminder>a</system-reminder>\n<system-reminder>b</system-reminder>",
            "Fix it",
        ),
        ("Fix it<hook_context>A slate</hook_context>", "Fix it"),
        (f"{CODEX_CONTEXT}Fix it\n", "Fix it"),
        ("Fix @a\n--- Content from referenced files ---\nsecret", "Fix @a"),
        ("<task-notification>Done</task-notification>", ""),
        ("Stop hook feedback:\nRun the tests", ""),
        ("Here is the user's editor context as a JSON object.\n{}", ""),
        ("Parse <system-reminder>x</system-reminder>", None),
        ("<system-reminder> is never closed", None),
        ("<div>Fix this markup</div>", None),
        ("Explain the heading ## My request for Codex: please", None),
    ],
)
def test_strip_injected_context(prompt, expected):
    assert strip_injected_context(prompt) == (prompt if expected is None else expected)


@given(st.text("ab <>/\n"), st.integers(0, 3), st.integers(0, 3))
def test_typed_text_is_preserved_inside_injected_context(typed, before_count, after_count):
    prompt = OPENED_FILE * before_count + typed + f"\n{OPENED_FILE}" * after_count
    assert strip_injected_context(prompt) == typed.strip()


@pytest.mark.parametrize("builder", BUILDERS)
def test_injected_context_is_stripped_and_a_notice_starts_no_episode(import_files, builder):
    session = builder("a").add_turn("t1", f"{OPENED_FILE}\nFix it")
    session.add_turn("t2", "<subagent_notification>Done</subagent_notification>")
    assert [(e.task, e.tokens) for e in import_files(session.save())] == [("Fix it", 200)]


def queue_prompt(chat, prompt, mode="prompt"):
    attachment = {"type": "queued_command", "commandMode": mode, "prompt": prompt}
    return chat.add_row("attachment", attachment=attachment)


def test_text_typed_mid_turn_is_added_to_a_stored_task(import_files):
    chat = (
        ClaudeTranscriptBuilder()
        .add_user_message("Operation stopped by hook: no")
        .add_user_message("Fix it", "p1")
        .add_reply()
    )
    import_files(chat.save())
    queue_prompt(chat, [{"type": "text", "text": "Use password=hunter2"}])
    queue_prompt(chat, "A build finished", "task-notification")
    assert [e.task for e in import_files(chat.save())] == ["Fix it\n\nUse password=[redacted]"]


def test_stream_that_replays_prompts_keeps_text_typed_mid_turn(import_files):
    chat = (
        ClaudeTranscriptBuilder()
        .add_user_message("Fix it", isReplay=True)
        .add_tool_call("Skill", skill="alpha")
    )
    chat.add_user_message("Base directory for this skill: /s/alpha").add_user_message(
        "Be quick", isReplay=True
    ).add_reply()
    [episode] = import_files(chat.save_as_stream())
    assert (episode.task, len(episode.reads)) == ("Fix it\n\nBe quick", 1)


def test_reimport_does_not_restore_forgotten_text(import_files, ledger):
    chat = ClaudeTranscriptBuilder(second=-(10**8)).add_user_message("Fix it", "p1").add_reply()
    import_files(chat.save())
    forget_episodes(ledger, ErasureScope("task", ""))
    assert [episode.task for episode in import_files(queue_prompt(chat, "More").save())] == [None]


def test_gemini_hint_is_kept_and_the_episode_id_matches_the_hook(import_files):
    hint = "User steering update:\n<user_input>\nBe quick\n</user_input>\nInternal instruction"
    chat = GeminiChatBuilder("a").add_turn(None, f"{OPENED_FILE}Fix it")
    chat.add_message("user", content=[{"text": hint}, {"functionResponse": {}}])
    [episode] = import_files(chat.save())
    assert episode.task == "Fix it\n\nBe quick"
    assert episode.id == ids.derive_episode_id("a", ids.derive_prompt_key("Fix it", 0))
