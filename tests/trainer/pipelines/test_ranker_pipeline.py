"""`skillcull learn` on synthetic tasks."""

import re

import pytest
import testutils
from mcp_clients import connect_client

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def library(skills):
    testutils.write_skill(skills, "deploys", "Release a service.")
    testutils.write_skill(skills, "charts", "Draw a graph.")
    testutils.write_skill(skills, "boats", "Ship cargo by sea.")


def import_episodes(cli, project, count, start=0, **fields):
    """Import verified episodes. The word "hermes" occurs in no skill."""
    tasks = {"deploys": "Ship hermes build", "charts": "Draw a graph for week"}
    episodes = [
        {"id": f"{name}{n}", "task": f"{task} {n}", "reads": [name], "reward": 1}
        | {"source": "verified", **fields}
        for n in range(start, start + count)
        for name, task in tasks.items()
    ]
    cli("import", testutils.write_jsonl(project / "log.jsonl", episodes))


async def test_a_ranker_is_proposed_released_and_rolled_back(cli, project):
    import_episodes(cli, project, 20)
    name = re.search(r"apply (ranker-\w+)", cli("learn").out)[1]
    assert name in [proposal["id"] for proposal in cli("report", "--json").json["proposals"]]
    async with connect_client() as agent:
        assert await agent.find_skills("ship the hermes build") == ["boats"]
        cli("apply", name, "--yes")
        assert (await agent.find_skills("ship the hermes build"))[0] == "deploys"
        assert (await agent.find_skills("ship cargo by sea"))[0] == "boats"
        cli("rollback")
        assert await agent.find_skills("ship the hermes build") == ["boats"]


async def test_a_second_ranker_must_beat_the_first_on_new_tasks(cli, project):
    import_episodes(cli, project, 20)
    cli("apply", re.search(r"apply (ranker-\w+)", cli("learn").out)[1], "--yes")
    assert "too few to compare" in cli("learn").out
    import_episodes(cli, project, 20, start=20)
    output = cli("learn").out
    assert "+0 points (+0 to +0) against the current ranker" in output
    assert "not proposed" in output


@pytest.mark.parametrize("fields", [{"source": "claimed"}, {"reward": 0}])
async def test_only_verified_successes_are_used(cli, project, fields):
    import_episodes(cli, project, 20, **fields)
    assert "Too little data: 0" in cli("learn").out


async def test_corrupt_ranker_falls_back_to_search(cli, project, home):
    import_episodes(cli, project, 20)
    name = re.search(r"apply ranker-(\w+)", cli("learn").out)[1]
    cli("apply", f"ranker-{name}", "--yes")
    (home.objects / name[:2] / name[2:]).write_bytes(b"damaged")
    async with connect_client() as agent:
        assert await agent.find_skills("ship it") == ["boats"]
