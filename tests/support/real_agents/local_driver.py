"""A program that runs one client through `LocalRunner`, for use with `RealAgent.run_program`.

It reads a pickled (client, jobs) pair from the file in argv[1], and replaces it with the results.
A job is a prompt for `complete_text`, or a (case, arm) pair. The jobs run concurrently.
"""

import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from skillcull.core.errors import SkillcullError
from skillcull.sandboxes.agents.factory import create_agent
from skillcull.sandboxes.runners.local import LocalRunner


def run_job(runner, agent, job):
    try:
        if isinstance(job, str):
            return agent.complete_text(job)
        return runner.run_task(job[0], agent, job[1])
    except SkillcullError as error:
        return error


if __name__ == "__main__":
    path = Path(sys.argv[1])
    client, jobs = pickle.loads(path.read_bytes())
    with LocalRunner(network=False) as local_runner, ThreadPoolExecutor() as executor:
        run = partial(run_job, local_runner, create_agent(command=client))
        results = list(executor.map(run, jobs))
    path.write_bytes(pickle.dumps(results))
