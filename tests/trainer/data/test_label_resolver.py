"""Each skipped label is reported with its location and reason."""

import pytest
import testutils

from skillcull.core.operations.workspace import open_workspace
from skillcull.trainer.data.builder import DatasetBuilder


@pytest.fixture
def labels_path(tmp_path, skills):
    for name in ("alembic", "mail"):
        testutils.write_skill(skills, name)
    labels = [
        {"task": "Add a column", "oracle": " Alembic", "misleading": ["MAIL"]},
        {"task": "Drop a column", "oracle": "alembik"},
        {"task": "Sort mail", "oracle": ["absent", "mail"], "Misleading": "alembic"},
        {"task": "add a  column", "oracle": "mail"},
    ]
    return testutils.write_jsonl(tmp_path / "labels.jsonl", labels)


def test_names_match_case_insensitively(cli, tmp_path, labels_path):
    logged = {"id": "e", "task": "Reply", "oracle": "Mail"}
    cli("import", testutils.write_jsonl(tmp_path / "episodes.jsonl", [logged]))
    with open_workspace() as workspace:
        labels = DatasetBuilder(workspace, labels_path).labels
    assert [(label.task, label.oracles, label.misleading) for label in labels] == [
        ("Add a column", ["alembic"], ["mail"]),
        ("Sort mail", ["mail"], []),
        ("Reply", ["mail"], []),
    ]


@pytest.mark.parametrize("command", [["learn"], ["train", "--dry-run"]])
def test_skipped_labels_are_reported(cli, labels_path, command):
    stderr = " ".join(cli(*command, "--labels", labels_path).err.split())
    assert "line 2: 'alembik' is skipped, because no installed skill has that name" in stderr
    assert "Did you mean alembic?" in stderr
    assert "line 3: the key 'Misleading' is not used" in stderr
    assert "line 4: skipped, because an earlier line gives that task another oracle" in stderr
