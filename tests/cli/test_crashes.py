"""Runs each crash scenario a few times. `benchmarks/crashes.py` does 200 kills."""

import json
import random

import crash_scenarios
import pytest
import testutils
from containers import needs_docker

from skillcull.core.ledger.releases.publication import publish_release
from skillcull.core.operations.workspace import open_workspace
from skillcull.core.releases.release import SkillStatus


@pytest.mark.parametrize(
    ("scenario", "kill_count"),
    [
        (crash_scenarios.crash_during_import, 3),
        (crash_scenarios.crash_during_apply, 3),
        (crash_scenarios.crash_during_rollback, 3),
        pytest.param(crash_scenarios.crash_during_forge, 1, marks=needs_docker),
    ],
)
def test_command_is_atomic_under_sigkill(tmp_path, scenario, kill_count):
    with crash_scenarios.create_test_user(tmp_path):
        state_counts = scenario(tmp_path, kill_count, random.Random(0))
    assert (
        state_counts["before"] + state_counts["after"] + state_counts["acknowledged"] == kill_count
    )


def test_next_command_enforces_an_interrupted_release(cli, user_home):
    testutils.write_skill(user_home / ".claude/skills", "mail")
    cli("install", "claude", "--yes")
    with open_workspace() as workspace:
        publish_release(workspace.ledger, "", lambda _: [SkillStatus("mail", blocked=True)])
    settings = user_home / ".claude/settings.json"
    assert "skillOverrides" not in settings.read_text()
    cli("history")
    assert json.loads(settings.read_text())["skillOverrides"] == {"mail": "off"}
