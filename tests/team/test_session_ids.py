"""A direct MCP client's session is one conversation."""

import pytest
import testutils


@pytest.mark.anyio
async def test_a_connection_stays_in_one_arm_of_a_live_test(server):
    with server.use_environment():
        testutils.publish_decision("mail", p=0.5)
    token = server.issue_token("dev")
    for _ in range(2):
        async with server.connect_agent(token, mode="legacy") as agent:
            slates = {tuple(await agent.find_skills("Sort my inbox")) for _ in range(12)}
        assert len(slates) == 1
    episodes = server.load_episodes()
    assert len({episode.conversation for episode in episodes}) == 2
    assert {episode.offers[0].p for episode in episodes} == {0.5}
