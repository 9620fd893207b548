"""The first report, and those after it, on synthetic skills and Claude Code transcripts."""

import sys
import time
from itertools import count

import pytest
import testutils
from transcript_builders import START_TIME, ClaudeTranscriptBuilder

from skillcull.core.config.settings import load_settings, save_setting

SUBJECTS = [
    "astronomy",
    "baking",
    "chess",
    "dentistry",
    "fencing",
    "geology",
    "hiking",
    "irrigation",
]
USED, *UNREAD = SUBJECTS
PROMPT = "Chart tonight's planets"


@pytest.fixture
def add_conversation(user_home, project):
    """Install the skills, and return a function that writes a transcript which lists them."""
    root, numbers = user_home / ".claude", count()
    for name in SUBJECTS:
        testutils.write_skill(root / "skills", name, f"Covers {name}.", f"About {name}.")

    def write_transcript(days_ago, read=None, directory=project):
        session = f"s{next(numbers)}"
        second = int(time.time() - days_ago * 86_400 - START_TIME.timestamp())
        builder = ClaudeTranscriptBuilder(session, second, cwd=str(directory))
        builder.add_skill_listing(*SUBJECTS).add_user_message(PROMPT, session).add_reply()
        if read:
            builder.load_skill(read, root / "skills" / read)
        testutils.write_jsonl(root / f"projects/app/{session}.jsonl", builder.rows)
        return session

    return write_transcript


@pytest.fixture
def history(add_conversation):
    for days_ago in range(24, 2, -1):
        add_conversation(days_ago, USED if days_ago % 4 == 0 else None)


def list_unlisted(report):
    return sorted(p["skill"] for p in report["proposals"] if p["action"] == "unlist")


def test_one_report_gives_the_answer_in_one_screen(cli, history, tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    out = cli("report", "-y").out
    cli("import", testutils.write_jsonl(tmp_path / "log.jsonl", [{"id": 1, "reads": ["removed"]}]))
    report = cli("report", "--json").json
    tokens = sum(s["usage"]["listing_tokens"] for s in report["skills"] if s["name"] in UNREAD)
    assert report["savings"]["tokens"] == sum(p["tokens_saved"] for p in report["proposals"])
    assert report["savings"]["tokens"] == pytest.approx(tokens, abs=len(UNREAD))
    headline = f"Unlist 7 skills: saves about {report['savings']['tokens']} tokens"
    assert out.startswith(headline)
    assert "\n   skillcull apply unlist\n" in out
    assert len(out.splitlines()) <= 24
    assert max(map(len, out.splitlines())) <= 80
    counts = report["counts"]
    assert (counts["installed"], counts["log_only"]) == (sum(counts["categories"].values()), 1)
    assert (counts["categories"]["unread"], counts["categories"]["undecided"]) == (7, 1)
    markdown = cli("report", "--markdown").out
    assert markdown.startswith(f"## skillcull: {headline}")
    assert PROMPT not in markdown

    cli("apply", "unlist", "-y")
    after = cli("report", "--json").json
    assert (after["counts"]["categories"]["unlisted"], after["proposals"]) == (7, [])
    saved = report["costs"]["listing_tokens"] - after["costs"]["listing_tokens"]
    assert saved == report["savings"]["tokens"]


def test_report_and_apply_read_newer_transcripts(cli, history, add_conversation):
    cli("import")
    add_conversation(1, "baking")
    assert list_unlisted(cli("report", "--json").json) == UNREAD[1:]
    add_conversation(0.5, "chess")
    out = cli("apply", "-y").out
    assert ("chess" in out, "dentistry" in out) == (False, True)


def test_without_consent_nothing_is_read_or_called_unread(
    cli, history, add_conversation, user_home, home
):
    result = cli("report")
    assert "Found 22 transcripts" in result.err
    assert "`skillcull report -y`" in result.out
    cli("import", user_home / ".claude/projects")  # a path is no consent to read others
    add_conversation(1, "baking")
    report = cli("report", "--json").json
    assert (report["episodes"], report["unimported_transcripts"]) == (22, 1)
    assert (list_unlisted(report), report["counts"]["categories"]["unread"]) == ([], 0)
    assert "nothing to apply" in cli("apply", "-y").out
    assert load_settings(home).privacy.import_transcripts is None


def test_consent_at_a_terminal(cli, add_conversation, home, monkeypatch):
    def report_with_answer(answer):
        questions = []
        monkeypatch.setattr("typer.confirm", lambda text, **_: questions.append(text) or answer)
        monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
        monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
        return "Imported 1 episode" in cli("report").err, len(questions)

    save_setting(home, "search", "meaning", False)  # no model download
    add_conversation(3)
    assert report_with_answer(False) == (False, 1)
    assert report_with_answer(True) == (True, 1)
    add_conversation(2)
    assert report_with_answer(False) == (True, 0)
    save_setting(home, "privacy", "import_transcripts", False)
    add_conversation(1)
    assert report_with_answer(True) == (False, 0)


def test_short_history_is_explained_and_forgotten_data_stays_forgotten(cli, add_conversation):
    session = add_conversation(20, USED)
    add_conversation(19)
    out = " ".join(cli("report", "-y").out.split())
    assert "too short" in out
    assert "after 30 days" in out
    cli("data", "forget", "--conversation", session, "-y")
    assert cli("report", "--json").json["episodes"] == 1


def test_filters_change_the_figures_but_not_the_proposals(cli, history, add_conversation, tmp_path):
    add_conversation(1, "baking", tmp_path / "bakery")
    for option, value, episode_count, unread_count in (
        ("--since", "60h", 1, 7),
        ("--project", ".", 22, 7),
        ("--model", "M", 23, 6),
    ):
        report = cli("report", "-y", "--json", option, value).json
        assert report["episodes"] == episode_count
        assert report["counts"]["categories"]["unread"] == unread_count
        assert list_unlisted(report) == UNREAD[1:]
    out = " ".join(cli("report", "--model", "other").out.split())
    assert "No episode matches --model other. The log has 23 episodes" in out
    assert "Models: m." in out
    result = cli("report", "--json", "--project", "absent")
    assert (result.json["episodes"], "bakery" in result.err) == (0, True)


def test_empty_home_names_the_command_that_gets_data(cli):
    assert "`skillcull install`" in cli("report").out
