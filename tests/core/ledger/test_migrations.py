"""A dump of each schema, with its export at the time. Add a pair for each new schema.

Never change the dump of a released schema.
"""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from skillcull.core.ledger.database import SCHEMA_VERSION, Ledger

DUMP_DIRECTORY = Path(__file__).with_name("dumps")


def test_the_current_schema_has_a_dump():
    assert (DUMP_DIRECTORY / f"{SCHEMA_VERSION}.sql").exists()


@pytest.mark.parametrize("dump", sorted(DUMP_DIRECTORY.glob("*.sql")), ids=lambda path: path.stem)
@pytest.mark.parametrize("mode", ["in place", "restored into PostgreSQL"])
def test_a_dump_opens_without_data_loss(cli, home, tmp_path, request, dump, mode):
    directory = home.path if mode == "in place" else tmp_path / "backup"
    directory.mkdir()
    with closing(sqlite3.connect(directory / "ledger.db")) as db:
        db.executescript(dump.read_text("utf-8"))
        tables = [
            name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        ]
        count_queries = [f'SELECT count(*) FROM "{table}"' for table in tables]
        row_counts = [db.execute(query).fetchone()[0] for query in count_queries]
    assert all(row_counts), "A dump must have a row in every table."
    if mode != "in place":
        request.getfixturevalue("on_postgres")
        cli("data", "restore", directory)

    expected_lines = map(json.loads, dump.with_suffix(".jsonl").read_text("utf-8").splitlines())
    exported_lines = cli("export", "episodes").lines + cli("export", "audit").lines
    assert all(new == new | old for old, new in zip(expected_lines, exported_lines, strict=True))
    with Ledger(home) as ledger, ledger.begin_read() as db:
        assert [db.exec_driver_sql(query).scalar() for query in count_queries] == row_counts
    assert cli("report", "--json").json["release"] == 4
