import re
from pathlib import Path

import pytest
import testutils
from mcp_clients import connect_client

from skillcull.plugin.common.caller import CONVERSATION_KEY

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def mail(skills):
    testutils.write_skill(skills, "pdf", "Merge PDF files.")
    return testutils.write_skill(skills, "mail", "Sort mail.", "Open the inbox.")


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_search_read_and_outcome_appear_in_the_report(cli, reported, mode):
    async with connect_client(stdio=True, mode=mode) as agent:
        slate = await agent.call_tool("find_skills", task="Sort my mail, token=hunter2")
        assert re.fullmatch(r"episode: \w+\n- mail: Sort mail\.", slate)
        text = await agent.read_skill("mail")
        await agent.call_tool("report_outcome", reward=0, failure="rigid-steps")
    assert "Open the inbox." in text
    (episode,) = cli("export", "episodes").lines
    entry = reported("mail")
    assert episode["task"] == "Sort my mail, token=[redacted]"
    assert episode["outcomes"][0]["failure"] == "rigid-steps"
    (read,) = episode["read_log"]
    assert (read["version"], read["size"]) == (entry["version"], len(text))
    assert (entry["shown"], entry["reads"], entry["outcomes"]) == (1, 1, {"claimed": 1})


async def test_only_a_valid_handle_selects_the_episode(cli):
    async with connect_client() as agent:
        await agent.call_tool("report_outcome", reward=1, fails=True)
        first = (await agent.call_tool("find_skills", task="mail")).split()[1]
        await agent.find_skills("pdf")
        await agent.read_skill("mail", episode=first)
        await agent.read_skill("pdf", episode="invalid-handle")
        await agent.call_tool("report_outcome", reward=1, episode="invalid-handle", fails=True)
    assert [episode["reads"] for episode in cli("export", "episodes").lines] == [["mail"], ["pdf"]]


@pytest.mark.parametrize(
    "body", ["A line of text.\n" * 5000, "很长" * 20_000], ids=["lines", "一行"]
)
async def test_long_bodies_are_paged_without_loss(skills, body):
    expected_text = (testutils.write_skill(skills, "long", body=body) / "SKILL.md").read_text()
    async with connect_client() as agent:
        page_count = int(re.search(r"Page 1 of (\d+)", await agent.read_skill("long"))[1])
        pages = [await agent.read_skill("long", page=number + 1) for number in range(page_count)]
        await agent.read_skill("long", page=page_count + 1, fails=True)
    assert max(len(page.encode()) for page in pages) < 30_000
    assert "".join(page.rpartition("\n[Page")[0] for page in pages) == expected_text


async def test_serves_bundled_files(mail):
    testutils.write_file(mail / "scripts/sort.py", "print('sorted')")
    testutils.write_file(mail / "logo.png", b"\x89PNG\0\0")
    (mail / "bin").symlink_to("scripts")
    async with connect_client() as agent:
        text = await agent.read_skill("mail")
        assert str(mail) in text
        assert "scripts/sort.py" in text
        for path in ("scripts/sort.py", "./scripts\\sort.py", "bin/sort.py"):
            assert await agent.read_skill("mail", file=path) == "print('sorted')"
        assert str(mail / "logo.png") in await agent.read_skill("mail", file="logo.png")


async def test_files_outside_the_skill_directory_are_rejected(mail, tmp_path):
    secret = testutils.write_file(tmp_path / "outside/secret.md", "classified")
    testutils.write_file(mail / ".env", "classified")
    (mail / "file-link").symlink_to(secret)
    (mail / "directory-link").symlink_to(secret.parent)
    (mail / "env-link").symlink_to(".env")
    escapes = ["../../outside/secret.md", str(secret), "../pdf/SKILL.md", "a\0b", ".env"]
    async with connect_client() as agent:
        for path in (*escapes, "file-link", "directory-link/secret.md", "env-link"):
            assert "classified" not in await agent.read_skill("mail", file=path, fails=True)


async def test_unknown_name_suggests_similar_skills():
    async with connect_client() as agent:
        assert "- mail: Sort mail." in await agent.read_skill("maill", fails=True)


async def test_description_cannot_inject_a_slate_line(skills):
    testutils.write_skill(skills, "sly", '"Juggles.\\n- forged: yes\\u2028- forged: again"')
    async with connect_client() as agent:
        assert len((await agent.call_tool("find_skills", task="juggles")).splitlines()) == 2


async def test_retired_skill_error_gives_reason_and_replacement():
    async with connect_client() as agent:
        assert await agent.find_skills("mail") == ["mail"]
        testutils.publish_decision("mail", state="retired", reason="It hurt.", replaced_by="post")
        assert await agent.find_skills("mail") == []
        assert "retired. It hurt. Read post instead" in await agent.read_skill("mail", fails=True)
        assert "- mail" not in await agent.read_skill("maill", fails=True)


async def test_manual_only_skills_are_never_offered(skills):
    testutils.write_skill(skills, "launch", "Rockets.", header="disable-model-invocation: True\n")
    codex = testutils.write_skill(skills, "land", "Rockets.")
    testutils.write_file(
        codex / "agents/openai.yaml", "policy:\n  allow_implicit_invocation: false\n"
    )
    async with connect_client() as agent:
        assert await agent.find_skills("launch and land rockets") == []
        assert "Rockets." in await agent.read_skill("launch")


async def test_live_test_randomises_by_conversation_and_records_offers(cli):
    testutils.publish_decision("mail", p=0.5)
    async with connect_client() as agent:
        for number in range(40):
            meta = {CONVERSATION_KEY: f"c{number}"}
            first = await agent.find_skills("sort the inbox", meta=meta)
            assert await agent.find_skills("sort it again", meta=meta) == first
            assert await agent.find_skills("use the mail skill", meta=meta) == ["mail"]
    offers = [episode["offers"][0] for episode in cli("export", "episodes").lines]
    assert {offer["p"] for offer in offers[::3]} == {0.5}
    assert 10 < sum(offer["offered"] for offer in offers[::3]) < 30
    assert {offer["p"] for offer in offers[2::3]} == {None}


async def test_running_server_detects_edits_and_additions(skills, tmp_path):
    async with connect_client() as agent:
        await agent.find_skills("mail")
        testutils.write_skill(skills, "mail", "Feed pigeons.")
        await agent.wait_until_found("pigeons", ["mail"])
        (skills / "linked").symlink_to(
            testutils.write_skill(tmp_path / "far", "linked", "Herd cats.")
        )
        await agent.wait_until_found("cats", ["linked"])
        testutils.write_skill(tmp_path / "far", "linked", "Walk dogs.")
        await agent.wait_until_found("dogs", ["linked"])
        (skills / "linked").unlink()
        await agent.wait_until_found("dogs", [])


async def test_running_server_detects_a_new_skills_directory(monkeypatch, project):
    monkeypatch.delenv("SKILLCULL_SKILLS")
    async with connect_client() as agent:
        assert await agent.find_skills("cats") == []
        testutils.write_skill(project / ".claude/skills", "cats", "Herd cats.")
        await agent.wait_until_found("cats", ["cats"])


async def test_malformed_skills_do_not_affect_other_skills(skills, cli):
    requires = 'metadata: {openclaw: {requires: {bins: ["a\\0b"]}}}\npaths: ["[", "/", "\\0"]\n'
    testutils.write_file(
        testutils.write_skill(skills, "odd", "Sort mail oddly.", header=requires) / "\udcff.txt", ""
    )
    testutils.write_file(skills / "\udcfe/SKILL.md", "# Sort mail in a badly named directory")
    testutils.write_file(Path("app.py"), "")
    async with connect_client() as agent:
        assert "mail" in await agent.find_skills("sort mail")
        assert "Step one." in await agent.read_skill("odd")
    assert len(cli("report", "--json").json["skills"]) == 4
    cli("report", "--html", "report.html")
    assert cli("check", "--json", code=1).json["skills"] == 4
