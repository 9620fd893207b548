"""A marker file that requests a rebuild of the database's files.

A migration cannot run VACUUM inside its transaction. The marker survives a crash between the two.
"""

from pathlib import Path

from skillcull.core.config.home import Home
from skillcull.core.utils.files import write_atomically


def get_compaction_marker(home: Home) -> Path:
    return home.ledger.with_suffix(".compact")


def request_compaction(home: Home) -> None:
    write_atomically(get_compaction_marker(home), b"", durable=True)
