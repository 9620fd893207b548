import json

import pytest
import testutils

from skillcull.core.ledger.database import Ledger
from skillcull.core.ledger.repairs.outcomes import downgrade_outcomes

pytestmark = pytest.mark.usefixtures("database")


def create_outcome(note, reward=1, day=1):
    return {"reward": reward, "source": "verified", "note": note, "time": f"2026-01-0{day}"}


def test_outcomes_without_a_baseline_are_downgraded_to_claimed(cli, home, project, tmp_path):
    old_outcome = create_outcome("`make test` exited with 0", day=2)
    metadata = {"project": str(project), "changed_files": True}
    episodes = [
        {"id": "old", "outcomes": [old_outcome]},
        {
            "id": "also manual",
            "outcomes": [create_outcome(None, 0), old_outcome],
            "task": "Fix",
            **metadata,
        },
        {"id": "no notes", "outcomes": [create_outcome(None)], **metadata},
        {"id": "ci", "outcomes": [create_outcome("r.xml: 0 of 1 tests failed")], **metadata},
        {"id": "pending"},
    ]
    cli("verify", "make test")
    cli("import", testutils.write_jsonl(tmp_path / "episodes.jsonl", episodes))
    testutils.write_file(
        home.pending / "1.json", json.dumps({"id": "pending", "outcomes": [old_outcome]})
    )
    with Ledger(home) as ledger, ledger.begin_write() as db:
        downgrade_outcomes(db, home)
    repaired = {e["id"]: e for e in cli("export", "episodes").lines}
    assert {id_: (e["reward"], e["source"]) for id_, e in repaired.items()} == {
        "old": (1, "claimed"),
        "also manual": (0, "verified"),
        "no notes": (1, "claimed"),
        "ci": (1, "verified"),
        "pending": (1, "claimed"),
    }
    assert repaired["old"]["outcomes"][0]["note"] == old_outcome["note"]
    assert repaired["old"]["ungraded_reason"].startswith("No baseline: ")
