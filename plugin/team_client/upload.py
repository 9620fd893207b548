"""Upload a member's changed episodes. The server merges them, so uploads are idempotent."""

import logging

from skillcull.core.ledger.database import Ledger
from skillcull.core.ledger.queries import uploads
from skillcull.core.ledger.retention import strip_task_text
from skillcull.core.models.episode import Episode
from skillcull.plugin.team_client.client import TeamClient
from skillcull.plugin.team_client.messages import MAX_BODY_BYTES, MAX_EPISODES, EpisodesRequest

logger = logging.getLogger(__name__)


def upload_episodes(ledger: Ledger, client: TeamClient) -> int:
    """Return the number of episodes that the server accepted. The caller holds the team lock."""
    accepted_count = last_number = 0
    while True:
        with ledger.begin_read() as db:
            if not (unsent := uploads.list_unsent_episodes(db, last_number, MAX_EPISODES)):
                return accepted_count
            shared = [row for row in unsent if row.start_time >= client.membership.since]
            batch = uploads.load_unsent_episodes(db, shared)
        if not ledger.get_retention_policy().stores_task_text:
            batch = [strip_task_text(episode) for episode in batch]
        accepted_count += _upload_batch(client, batch)
        with ledger.begin_write() as db:
            uploads.mark_episodes_sent(db, unsent)
        last_number = unsent[-1].number


def _upload_batch(client: TeamClient, batch: list[Episode]) -> int:
    """Split `batch` until each request fits in `MAX_BODY_BYTES`. Returns the accepted count."""
    request = EpisodesRequest(episodes=batch)
    if len(request.model_dump_json().encode()) <= MAX_BODY_BYTES:
        rejections = client.send_command("/api/episodes", request).findings if batch else []
    elif middle := len(batch) // 2:
        return _upload_batch(client, batch[:middle]) + _upload_batch(client, batch[middle:])
    else:
        rejections = [f"{batch[0].id} is over {MAX_BODY_BYTES >> 20} MB"]
    for rejection in rejections:
        logger.warning("An episode was not uploaded: %s.", rejection)
    return len(batch) - len(rejections)
