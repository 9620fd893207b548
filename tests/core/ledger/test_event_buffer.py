"""Events that cannot be written are queued in a bounded buffer."""

import errno

import pytest
import testutils

from skillcull.core.ledger.ingest.event_buffer import EventBuffer, describe_unwritten_events
from skillcull.core.models.episode import Episode


class FakeDisk:
    def __init__(self):
        self.is_full = True
        self.episode_ids = []

    def write(self, episode):
        if self.is_full:
            raise OSError(errno.ENOSPC, "No space left on device")
        self.episode_ids.append(episode.id)


@pytest.fixture
def disk(home):
    home.path.mkdir()
    return FakeDisk()


def test_events_past_the_limit_are_counted_as_lost(home, disk):
    buffer = EventBuffer(home, disk.write, max_bytes=3 * len(Episode(id="0").model_dump_json()))
    for index in range(5):
        buffer.append(Episode(id=index))
    buffered, lost = describe_unwritten_events(home)
    assert ("hold 3 events" in buffered, "lost 2 events" in lost) == (True, True)
    disk.is_full = False
    testutils.wait_until(lambda: not buffer)
    buffer.close()
    assert disk.episode_ids == ["0", "1", "2"]
    assert list(describe_unwritten_events(home)) == [lost]


@pytest.mark.parametrize("is_full", [True, False])
def test_close_writes_the_events_or_reports_their_loss(home, disk, is_full):
    buffer = EventBuffer(home, disk.write)
    buffer.append(Episode(id="e"))
    disk.is_full = is_full
    buffer.close()
    assert disk.episode_ids == ([] if is_full else ["e"])
    assert ["lost 1 event" in text for text in describe_unwritten_events(home)] == [True] * is_full
