"""Import a simulated history in which an agent listed skills."""

import time
from pathlib import Path

from testutils import write_jsonl

SECONDS_PER_DAY = 86_400


def import_listing_history(cli, names, harness, *, days=20, conversation_count=25, reads=None):
    """List `names` in conversations spread over the last `days`.

    `reads` maps a conversation's index to the skills that are read in it.
    """
    start_time = time.time() - days * SECONDS_PER_DAY
    episodes = [
        {
            "id": f"{names[0]}-{index}",
            "conversation": f"{names[0]}-{index}",
            "time": start_time + index * days * SECONDS_PER_DAY / conversation_count,
            "harness": harness,
            "offers": [{"skill": name, "offered": True} for name in names],
            "reads": (reads or {}).get(index, []),
        }
        for index in range(conversation_count)
    ]
    cli("import", write_jsonl(Path.home() / "history.jsonl", episodes))
