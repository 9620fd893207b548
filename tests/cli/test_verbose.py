"""The global `--verbose` option."""

import logging
import subprocess
import sys

import pytest
import testutils

from skillcull.core.operations import release_changes

FAKE_PASSWORD = "hunter2"


@pytest.fixture
def logging_command(monkeypatch):
    """Make `skillcull history` log a fake secret, and return the command's name."""

    def log_secret(*_):
        logger = logging.getLogger("skillcull.core.example")
        try:
            raise ValueError(f"password={FAKE_PASSWORD}")
        except ValueError:
            logger.debug("Connecting with password=%s \x1b[2J", FAKE_PASSWORD, exc_info=True)
        logging.getLogger("other_library").debug("A third-party record")
        return "The history"

    monkeypatch.setattr(release_changes, "render_release_history", log_secret)
    return "history"


def test_verbose_prints_redacted_debug_records_to_stderr(cli, logging_command):
    result = cli("--verbose", logging_command)
    assert result.out == "The history\n"
    assert "DEBUG skillcull.core.example: Connecting with password=" in result.err
    assert "ValueError" in result.err
    for forbidden in (FAKE_PASSWORD, "\x1b", "third-party"):
        assert forbidden not in result.err


def test_debug_records_are_hidden_without_verbose(cli, logging_command):
    cli("--verbose", logging_command)
    assert cli(logging_command).err == ""


def test_unredacted_records_do_not_reach_the_root_logger(cli, logging_command):
    records, handler = [], logging.Handler()
    handler.emit = records.append
    logging.getLogger().addHandler(handler)
    try:
        cli("--verbose", logging_command)
    finally:
        logging.getLogger().removeHandler(handler)
    assert records == []


def test_verbose_does_not_change_stdout(cli, skills):
    testutils.write_skill(skills, "mail")
    result = cli("--verbose", "report", "--json")
    assert [skill["name"] for skill in result.json["skills"]] == ["mail"]
    assert "DEBUG skillcull.shadow.operations.report: " in result.err


def test_verbose_stdio_server_logs_only_to_stderr(skills):
    command = [sys.executable, "-m", "skillcull.cli", "--verbose", "serve"]
    result = subprocess.run(command, input="", capture_output=True, text=True, check=True)
    assert result.stdout == ""
    assert "DEBUG skillcull.cli.main: Running `serve`" in result.stderr
