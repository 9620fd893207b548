"""No acknowledged read is lost, and reads are served whatever the state of the ledger."""

import random
import re
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import testutils
from crash_scenarios import read_until_killed
from mcp_clients import connect_client
from replicas import TeamReplica


@pytest.fixture(autouse=True)
def two_skills(skills):
    testutils.write_skill(skills, "mail", body="Open the inbox.")
    testutils.write_skill(skills, "risky")


def test_killed_servers_lose_no_acknowledged_read(reported):
    rng = random.Random(0)
    with ThreadPoolExecutor(4) as pool:
        read_counts = list(pool.map(read_until_killed, [rng.uniform(0, 0.6) for _ in range(8)]))
    assert min(read_counts) >= 1
    # Each server may have stored one read before it was killed, without responding.
    assert sum(read_counts) <= reported("mail")["reads"] <= sum(read_counts) + len(read_counts)


@pytest.mark.anyio
async def test_read_is_queued_on_disk_while_the_ledger_is_locked(cli, home, reported):
    cli("index")
    async with connect_client() as agent:
        with closing(sqlite3.connect(home.ledger)) as db:
            db.execute("BEGIN IMMEDIATE")
            await agent.find_skills("mail")
            await agent.read_skill("mail")
            await agent.call_tool("report_outcome", reward=1)
    assert (reported("mail")["reads"], reported("mail")["outcomes"]) == (1, {"claimed": 1})


@pytest.mark.anyio
async def test_a_corrupt_ledger_still_serves_and_still_blocks(cli, home):
    cli("block", "risky", "--reason", "It deletes things.")
    home.ledger.write_bytes(b"nonsense" * 1000)
    async with connect_client() as agent:
        assert "Open the inbox." in await agent.read_skill("mail")
        assert "blocked. It deletes things." in await agent.read_skill("risky", fails=True)
    assert "not a database" in cli("report", code=1).err


@pytest.mark.anyio
async def test_a_home_that_cannot_be_written_still_serves(home):
    home.path.write_text("a file where the directory should be")
    async with connect_client() as agent:
        assert await agent.find_skills("mail") == ["mail"]
        assert "Open the inbox." in await agent.read_skill("mail")


@pytest.fixture
def small_disk(home):
    home.path.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=4m,mode=700", "tmpfs", home.path]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("requires permission to mount a tmpfs")
    yield home.path
    subprocess.run(["umount", "--lazy", home.path], check=True)


@pytest.mark.anyio
async def test_a_full_disk_still_serves_and_still_blocks(cli, small_disk, skills, reported):
    cli("block", "risky")
    with pytest.raises(OSError, match="No space"):
        (small_disk / "filler").write_bytes(bytes(8 * 2**20))
    testutils.write_skill(skills, "charts", body="Plot it.")
    async with connect_client(stdio=True) as agent:
        assert await agent.find_skills("mail") == ["mail"]
        assert "Plot it." in await agent.read_skill("charts")
        assert "is blocked" in await agent.read_skill("risky", fails=True)
        assert "disk is full" in cli("pin", "mail", code=1).err
        assert re.search("fault Ledger: .*(No space|disk is full)", cli("doctor", code=1).out)
        (small_disk / "filler").unlink()
        await agent.read_skill("mail")
    assert (reported("mail")["reads"], reported("mail")["pinned"]) == (1, False)


def fill_disk(directory):
    """Call this before each event: closing the ledger frees its write-ahead log."""
    with pytest.raises(OSError, match="No space"), (directory / "filler").open("ab") as file:
        file.write(bytes(8 * 2**20))
    return directory / "filler"


@pytest.mark.anyio
async def test_events_from_a_full_disk_are_written_without_another_call(cli, small_disk):
    async with connect_client(stdio=True) as agent:
        await agent.find_skills("mail")
        for _ in range(10):
            filler = fill_disk(small_disk)
            await agent.read_skill("mail")
        assert re.search(r"hold \d+ events in memory", cli("doctor", code=1).out)
        filler.unlink()
        testutils.wait_until(lambda: len(cli("export", "episodes").lines[0]["reads"]) == 10)
        assert not list(small_disk.glob("unwritten-*"))


def test_a_team_server_keeps_events_while_its_disk_is_full(cli, small_disk, skills):
    with TeamReplica(small_disk, skills) as server:
        token = server.issue_token("dev")
        server.call_tool(token, "find_skills", task="mail")
        for _ in range(10):
            filler = fill_disk(small_disk)
            assert "Open the inbox." in server.call_tool(token, "read_skill", name="mail")
        assert "skillcull_buffered_events 0.0" not in server.send_request("/metrics", token).text
        filler.unlink()
        server.process.terminate()
        server.process.wait()
    assert sum(len(episode["reads"]) for episode in cli("export", "episodes").lines) == 10


@pytest.mark.anyio
async def test_locked_ledger_still_blocks_and_is_logged(cli, home, caplog):
    cli("block", "risky")
    with closing(sqlite3.connect(home.ledger)) as db:
        db.execute("BEGIN IMMEDIATE")
        async with connect_client() as agent:
            assert "Open the inbox." in await agent.read_skill("mail")
            assert "is blocked" in await agent.read_skill("risky", fails=True)
    assert "database is locked" in caplog.text
