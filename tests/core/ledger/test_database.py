import random

import pytest
import testutils
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from skillcull.core.ledger import tables
from skillcull.core.ledger.database import MIGRATIONS_DIRECTORY, SCHEMA_VERSION, Ledger
from skillcull.core.ledger.episodes import lookup, storage
from skillcull.core.ledger.ingest.outbox import write_pending_event
from skillcull.core.ledger.releases import publication
from skillcull.core.models.episode import Episode, Outcome, Read, generate_id
from skillcull.core.releases.active_release import ActiveRelease
from skillcull.core.releases.release import SkillStatus

pytestmark = pytest.mark.usefixtures("database")


@pytest.fixture
def ledger(home):
    with Ledger(home) as open_ledger:
        yield open_ledger


def test_migrations_match_the_table_definitions(ledger):
    assert ScriptDirectory(str(MIGRATIONS_DIRECTORY)).get_current_head() == SCHEMA_VERSION
    with ledger.begin_read() as db:
        assert compare_metadata(MigrationContext.configure(db), tables.LedgerRow.metadata) == []


def test_a_newer_schema_is_rejected_without_modification(cli, home, ledger):
    def read_all_rows():
        with ledger.begin_read() as db:
            return [
                db.execute(table.select()).all()
                for table in tables.LedgerRow.metadata.sorted_tables
            ]

    with ledger.begin_write() as db:
        db.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    write_pending_event(home, {"id": "waiting"})
    ledger.close()
    original_bytes = ledger.sqlite_path and ledger.sqlite_path.read_bytes()
    for command in (["report"], ["data", "keep", "--days", 1], ["token", "new", "dev"]):
        assert "newer skillcull" in cli(*command, code=1).err
    assert (ledger.sqlite_path and ledger.sqlite_path.read_bytes()) == original_bytes
    assert not any(read_all_rows())
    assert len(list(home.pending.iterdir())) == 1


def test_an_unstorable_event_does_not_block_others(cli, home):
    long_name = "".join(map(chr, random.Random(0).choices(range(0x20000, 0x2A000), k=500)))
    offer = {"skill": long_name, "version": long_name[::-1], "offered": True}
    write_pending_event(home, {"id": "wide", "offers": [offer]})
    write_pending_event(home, {"id": "nul\0", "task": "a\0b", "conversation": long_name * 8})
    stored = {episode["id"]: episode.get("task") for episode in cli("export", "episodes").lines}
    assert stored["nul\ufffd"] == "a\ufffdb"
    # PostgreSQL cannot index `long_name`.
    assert len(stored) + len(list(home.pending.glob("*.damaged"))) == 2


def test_all_files_in_the_home_are_owner_only(cli, home, skills):
    testutils.write_skill(skills, "mail")
    cli("pin", "mail")
    assert [path for path in (home.path, *home.path.rglob("*")) if path.stat().st_mode & 0o77] == []


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=30)
@given(st.permutations([("verified", 0.0), ("inferred", 0.5), ("claimed", 1.0)]))
def test_the_highest_source_is_effective_and_all_outcomes_are_stored(ledger, outcomes):
    episode_id = generate_id()
    with ledger.begin_write() as db:
        for source, reward in outcomes * 2:
            storage.record_episodes(
                db, [Episode(id=episode_id, outcomes=[Outcome(source=source, reward=reward)])]
            )
        (episode,) = storage.load_episodes(db, tables.episodes.c.id == episode_id)
        row = db.execute(tables.episodes.select().where(tables.episodes.c.id == episode_id)).one()
    assert [outcome.source for outcome in episode.outcomes] == ["claimed", "inferred", "verified"]
    assert (row.source, row.reward) == ("verified", 0)


def test_repeated_reads_are_deduplicated(ledger):
    with ledger.begin_write() as db:
        for names in ("ab", "aba", "a"):
            storage.record_episodes(
                db, [Episode(id="e", reads=[Read(skill=name) for name in names])]
            )
        (episode,) = storage.load_episodes(db)
    assert [read.skill for read in episode.reads] == ["a", "b", "a"]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=25)
@given(st.lists(st.booleans(), max_size=8))
def test_rollbacks_undo_releases_like_a_stack(ledger, home, steps):
    with ledger.begin_read() as db:
        stack = [publication.load_current_release(db).statuses]
    for is_publish in steps:
        if is_publish:
            retired = SkillStatus(generate_id(), state="retired")
            stack.append(
                publication.publish_release(ledger, "", lambda _, s=retired: [s])[0].statuses
            )
        elif len(stack) > 1:
            stack.pop()
            publication.roll_back_release(ledger)
        assert ActiveRelease(home).load_release().statuses == stack[-1]


def test_lookup_by_id_conversation_and_canary(ledger):
    episodes = [
        Episode(id=index, conversation=f"c{index}", canary=f"k{index % 1000}")
        for index in range(storage.BATCH_SIZE + 2)
    ]
    ids = [episode.id for episode in episodes]
    with ledger.begin_write() as db:
        storage.record_episodes(db, episodes)
        assert list(lookup.load_all_episodes(db)) == episodes
        assert list(lookup.load_episodes_by_ids(db, [*ids, "unknown\0"])) == ids
        assert lookup.load_conversation_episodes(db, ["c2", "c1"]) == episodes[1:3]
        assert lookup.load_canary_episodes(db, "k1") == episodes[1::1000]


def test_retracting_an_inferred_outcome_restores_the_claimed_one(ledger):
    outcomes = [Outcome(source="claimed", reward=1), Outcome(source="inferred", reward=0)]
    with ledger.begin_write() as db:
        storage.record_episodes(db, [Episode(id=name, outcomes=outcomes) for name in "ab"])
        query = tables.episodes.select().order_by(tables.episodes.c.id)
        storage.retract_inferred_outcomes(db, [db.execute(query).first().number])
        effective = [(row.source, row.reward) for row in db.execute(query)]
    assert effective == [("claimed", 1), ("inferred", 0)]
