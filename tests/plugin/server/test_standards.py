"""The MCP Skills extension, through the SDK's own verifying client, and the LangGraph example."""

import runpy
from pathlib import Path

import pytest
import testutils
from langchain_core.language_models import FakeListChatModel
from mcp.extensions.skills.client import SkillsClient
from mcp.shared.exceptions import MCPError
from mcp_clients import connect_client

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def mail(skills):
    header = "argument-hint: [a] [b]\nuser-invocable: false\nversion: 1.10\n"
    directory = testutils.write_skill(
        skills, "mail", "Sort mail. Use when: asked", "Open the inbox.", header
    )
    testutils.write_file(directory / "a logo.png", b"\x89PNG\xff")


async def test_the_extension_serves_the_release_and_logs(cli, skills, reported):
    for name in ("old", "Not Standard"):
        testutils.write_skill(skills, name)
    testutils.write_skill(skills, "manual", header="disable-model-invocation: true\n")
    testutils.publish_decision("old", state="retired")
    async with connect_client() as agent:
        host = SkillsClient(agent.client)
        (listed,) = (await host.list_skills()).skills
        assert listed.description == "Sort mail. Use when: asked"
        assert listed.frontmatter["user-invocable"] is False
        await host.read_file(listed, "skill://mail/a%20logo.png")
        assert reported("mail")["reads"] == 0
        await host.read_file((await host.get_skill(listed.uri)).skill, listed.uri)
        for uri in ("skill://old/SKILL.md", "skill://mail/../old/SKILL.md"):
            with pytest.raises(MCPError):
                await agent.client.read_resource(uri)
    (episode,) = cli("export", "episodes").lines
    assert [offer["skill"] for offer in episode["offers"]] == ["mail"]
    assert [read["via"] for read in episode["read_log"]] == ["fetched", "served"]


async def test_a_long_listing_is_paged(skills):
    for number in range(450):
        testutils.write_skill(skills, f"skill-{number}")
    async with connect_client() as agent:
        assert len((await SkillsClient(agent.client).list_skills()).skills) == 451


async def test_the_langgraph_example_with_a_scripted_model(reported):
    example = runpy.run_path(str(Path(__file__).parents[3] / "examples/langgraph_agent.py"))
    result = await example["run"](FakeListChatModel(responses=["mail", "Done."]), "Sort my mail")
    assert "Open the inbox." in result["skill"]
    assert reported("mail")["reads"] == 1
