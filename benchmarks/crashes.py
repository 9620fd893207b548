"""Kill skillcull 200 times, and stop at the first violated invariant: crashes.py [KILLS_EACH]

Requires Docker, and tests/support on PYTHONPATH.
"""

import random
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import crash_scenarios

if __name__ == "__main__":
    kill_count = int((*sys.argv[1:], 40)[0])
    for scenario in crash_scenarios.SCENARIOS:
        with (
            tempfile.TemporaryDirectory() as directory,
            chdir(directory),
            crash_scenarios.create_test_user(Path(directory)),
        ):
            state_counts = scenario(Path(directory), kill_count, random.Random(1))
        print(f"{scenario.__name__}, {kill_count} kills: {dict(state_counts)}", flush=True)
