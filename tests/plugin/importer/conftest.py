import pytest

from skillcull.core.ledger.database import Ledger
from skillcull.core.ledger.episodes.lookup import load_all_episodes
from skillcull.plugin.importer.pipeline import import_transcripts


@pytest.fixture
def ledger(home, skills):
    with Ledger(home) as opened:
        yield opened


@pytest.fixture
def load_episodes(ledger):
    def load_stored():
        with ledger.begin_read() as db:
            return list(load_all_episodes(db))

    return load_stored


@pytest.fixture
def import_files(ledger, load_episodes):
    """Import files, assert that there are no warnings, and return all stored episodes."""

    def import_paths(*paths):
        assert import_transcripts(ledger, paths).warnings == []
        return load_episodes()

    return import_paths
