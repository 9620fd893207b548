import os
import pty
import select
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from testutils import write_file, write_skill
from typer.main import get_command

from skillcull.cli.main import app
from skillcull.cli.workflows.completion import (
    PATHS_EXIT_CODE,
    find_completions,
    parse_partial_line,
    quote_for_bash,
)
from skillcull.core.library.index.names import scan_skill_names

ROOT = get_command(app)
HOSTILE_NAME = 'x:y@z $(touch A) `touch B`; * it\'s "q" !! \\ 技'
FISH_PROMPT_HOOK = r"function signal_ready --on-event fish_prompt; printf '\e[?2004h'; end"
PATH_VARIABLE = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


def complete_line(line):
    return find_completions(ROOT, parse_partial_line(f"skillcull {line}"))


@pytest.fixture(autouse=True)
def installed_skills(skills):
    for name in ("pdf", "pptx", "--yes"):
        write_skill(skills, name)
    write_file(skills / HOSTILE_NAME / "SKILL.md", "It is named after its directory.")


@pytest.mark.parametrize(
    "command",
    [
        *("show", "retire", "unlist pdf", "pin --remove", "block --reason 'a b'", "restore"),
        *("forge pdf", "canary run", "canary new", "canary run x --with", "episodes --skill"),
        *("team pin", "team block", "team restore", "--verbose show"),
    ],
)
def test_every_skill_argument_is_completed(command):
    assert complete_line(f"{command} p") == ["pdf", "pptx"]


def test_commands_options_choices_and_paths_are_completed(project):
    (project / "plugin").mkdir()
    assert complete_line("ret") == ["retire"]
    assert complete_line("canary ") == ["run", "new", "validate"]
    assert complete_line("list --so") == ["--sort"]
    assert complete_line("list --sort rea") == ["read_tokens", "reads"]
    assert complete_line("episodes --skill=pd") == ["--skill=pdf"]
    assert complete_line("install co") == ["codex"]
    assert complete_line("canary run p") == ["pdf", "plugin", "pptx"]
    assert complete_line("show pdf ") == complete_line("block pdf --reason p") == []
    assert complete_line("retire ") == ["pdf", "pptx", HOSTILE_NAME]
    for line in ("canary run ./", "import ", "report --html ", "check s"):
        assert complete_line(line) is None


def test_completion_writes_nothing_and_gives_the_librarys_names(cli, skills, home, library):
    write_skill(skills / "copy", "pdf")
    write_skill(skills / "variant", "pdf", body="Other steps.")
    write_file(skills / "empty/SKILL.md", "")
    out = cli("completion", "zsh", "--line", "skillcull show pd").out
    cli("completion", "zsh", "--line", "skillcull import ", code=PATHS_EXIT_CODE)
    assert not home.path.exists()
    names = library.refresh().list_names()
    library.close()
    write_skill(skills, "added")
    files = {path: path.stat().st_mtime_ns for path in home.path.rglob("*")}
    assert scan_skill_names(home, library.project) == sorted([*names, "added"])
    assert {path: path.stat().st_mtime_ns for path in home.path.rglob("*")} == files
    assert out.split() == [name for name in names if name.startswith("pdf")]
    assert len(out.split()) == 2


@given(st.text("a '\"\\!*:;é", min_size=1), st.sampled_from(["", "'", '"']), st.data())
def test_a_line_cut_anywhere_is_completed_to_the_same_word(name, quote, data):
    def complete_word(word):
        line = parse_partial_line(f"skillcull show {word}")
        assert name.startswith(line.prefix)
        completed = quote_for_bash(name, line, word)
        is_closed = len(completed) > len(word) and completed.endswith(line.open_quote)
        return completed if is_closed else completed + line.open_quote

    word = complete_word(quote)
    assert shlex.split(word) == [name]
    typed = word[: data.draw(st.integers(0, len(word)))]
    assert shlex.split(complete_word(typed)) == [name]


@pytest.mark.parametrize(
    ("shell", "options", "typed_words"),
    [
        ("bash", ["--norc"], ["show x:y@", 'show "x', "canary run ./no"]),
        ("zsh", ["-f"], ["show x", "canary run ./no"]),
        ("fish", ["--no-config", "-C", FISH_PROMPT_HOOK], ["show x", "canary run ./no"]),
    ],
)
def test_a_real_shell_inserts_a_name_as_one_word(cli, project, shell, options, typed_words):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed.")
    script = write_file(project.parent / "script", cli("completion", shell).out)
    (project / "notes.md").touch()
    results = project.parent / "results"
    # After the tab, Ctrl-A moves to the start of the line, to print the words instead.
    lines = [f"skillcull {text}\t\x01printf '%s\\n' >> {results} " for text in typed_words]
    type_in_terminal([shell, *options, "-i"], [f"source {script}", *lines, "exit"])
    expected = [
        word
        for text in typed_words
        for word in ("skillcull", *text.split()[:-1], "./notes.md" if "/" in text else HOSTILE_NAME)
    ]
    assert results.read_text("utf-8").splitlines() == expected
    assert os.listdir(project) == ["notes.md"]


def type_in_terminal(command, lines):
    """Run a shell in a pseudo-terminal, and type each of `lines` once its line editor is ready."""
    primary, secondary = pty.openpty()
    environment = os.environ | {"PATH": PATH_VARIABLE, "TERM": "xterm", "LC_ALL": "C.UTF-8"}
    for name in ("EDITOR", "VISUAL"):  # with `vi`, zsh would not use Emacs's keys
        environment.pop(name, None)
    process = subprocess.Popen(command, env=environment, preexec_fn=lambda: os.login_tty(secondary))
    deadline = time.monotonic() + 60

    def read_output():
        assert time.monotonic() < deadline, "The shell did not respond within 60 s."
        return os.read(primary, 4096) if select.select([primary], [], [], 0.05)[0] else b""

    try:
        for line in lines:
            output = b""
            while b"\x1b[?2004h" not in output:  # a line editor enables bracketed paste
                output += read_output()
            os.write(primary, f"{line}\r".encode())
        while process.poll() is None:
            read_output()
    finally:
        process.kill()
        process.wait()
        os.close(primary)
        os.close(secondary)
