import pytest

from skillcull.plugin.common.skill_files import find_skills_read_by_command
from skillcull.plugin.transcripts.events import EditEvent
from skillcull.plugin.transcripts.shell_events import parse_shell_events


@pytest.mark.parametrize(
    ("script", "directories"),
    [
        ("cat > notes.md <<'EOF'\ncat a/SKILL.md\nEOF\ncat b/SKILL.md", ["/cwd/b"]),
        ('cat "it\'s/SKILL.md" a\\ b/SKILL.md 2>/dev/null', ["/cwd/it's", "/cwd/a b"]),
        ("cat a/SKILL.md 2>&1 | head", ["/cwd/a"]),
        ("cat a/SKILL.md >copy.md", []),
    ],
)
def test_only_printed_skill_files_are_reads(script, directories):
    assert find_skills_read_by_command(script, "/cwd") == directories


@pytest.mark.parametrize("quoted_path", ["my\\ app.py", "'my app.py'", '"my app".py'])
def test_edited_path_is_unquoted(quoted_path):
    events = parse_shell_events(f"sed -i s/a/b/ {quoted_path}", "", "/cwd", False, None)
    assert list(events) == [EditEvent(None, "/cwd/my app.py", is_from_shell=True)]
