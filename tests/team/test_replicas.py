"""Agents that call a team's server directly."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
import testutils
from replicas import TeamReplica


def list_read_ids(server):
    return [read.id for episode in server.load_episodes() for read in episode.reads]


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_an_episode_spans_replicas(replicas, mode):
    first, second = replicas
    token = first.issue_token("dev")
    async with (
        first.connect_agent(token, mode=mode) as first_agent,
        second.connect_agent(token, mode=mode) as second_agent,
    ):
        handle = (await first_agent.call_tool("find_skills", task="sort my mail")).split()[1]
        text = await second_agent.read_skill("mail", episode=handle)
        await second_agent.call_tool("report_outcome", reward=1, episode=handle)
        assert "echo sorted" in await first_agent.read_skill(
            "mail", file="scripts/sort.sh", episode=handle
        )
    assert "on a server" in text
    assert str(first.skills) not in text
    (episode,) = first.load_episodes()
    assert (episode.member, episode.task, episode.project) == ("dev", "sort my mail", None)
    assert (len(episode.reads), episode.outcomes[0].source) == (2, "claimed")


def test_episode_handle_is_rejected_for_another_member(server):
    owner, other = server.issue_token("owner"), server.issue_token("other")
    handle = server.call_tool(owner, "find_skills", task="sort my mail").split()[1]
    assert "no such episode" in server.call_tool(other, "report_outcome", reward=0, episode=handle)
    assert "no such episode" in server.call_tool(other, "report_outcome", reward=0)
    server.call_tool(other, "read_skill", name="mail", episode=handle)
    upload = {"episodes": [{"id": handle, "reads": [{"skill": "risky"}]}]}
    assert "someone else's" in server.send_request("/api/episodes", other, upload).text
    assert [(e.member, len(e.reads)) for e in server.load_episodes()] == [
        ("owner", 0),
        ("other", 1),
    ]


def test_contracts_are_not_evaluated_in_the_servers_environment(server, checkout):
    testutils.write_file(checkout / "mail/contract.yaml", "os: [windows]\nbins: [no-such-program]")
    token = server.issue_token("dev")
    testutils.wait_until(
        lambda: "contract.yaml" in server.call_tool(token, "read_skill", name="mail")
    )
    assert "- mail:" in server.call_tool(token, "find_skills", task="mail")
    assert server.load_episodes()[-1].offers[0].contract == "unknown"
    report = server.send_request(
        "/api/report", server.issue_token("build", "ci"), {"fail_on": ["contract"]}
    )
    assert report.json()["findings"] == []


def test_concurrent_reads_are_stored_exactly_once(replicas):
    token = replicas[0].issue_token("dev")
    handle = replicas[0].call_tool(token, "find_skills", task="mail").split()[1]

    def read_skill(number):
        episode = handle if number % 3 else None
        return replicas[number % 2].call_tool(token, "read_skill", name="mail", episode=episode)

    with ThreadPoolExecutor(20) as pool:
        assert all("Open the inbox." in text for text in pool.map(read_skill, range(120)))
    testutils.wait_until(lambda: len(list_read_ids(replicas[0])) >= 120)
    assert len(list_read_ids(replicas[0])) == len(set(list_read_ids(replicas[0]))) == 120


def test_a_database_restart_loses_nothing_and_unblocks_nothing(replicas, postgres):
    first, second = replicas
    token, maintainer_token = first.issue_token("dev"), first.issue_token("boss", "maintainer")
    first.send_request(
        "/api/decide", maintainer_token, {"action": "block", "skill": "risky"}
    ).raise_for_status()
    testutils.wait_until(lambda: "release 1" in second.send_request("/readyz", token).text)
    postgres.crash()
    try:
        second.kill()
        second.start()
        handle = first.call_tool(token, "find_skills", task="mail").split()[1]
        for replica in replicas:
            assert "Open the" in replica.call_tool(token, "read_skill", name="mail", episode=handle)
            assert "is blocked" in replica.call_tool(token, "read_skill", name="risky")
            assert replica.send_request("/api/me", "skillcull_unknown").status_code == 401
        for response in (
            second.send_request("/readyz", token),
            first.send_request("/api/rollback", maintainer_token, {}),
        ):
            assert (response.status_code, "onnection" in response.text) == (503, True)
            assert "only-for-tests" not in response.text
        assert "skillcull_ledger_up 0.0" in second.send_request("/metrics", token).text
    finally:
        postgres.start()
    testutils.wait_until(lambda: len(list_read_ids(first)) == 2)
    testutils.wait_until(lambda: first.load_episodes()[0].task == "mail")
    assert len(first.load_episodes()) == 1


def test_concurrent_applies_publish_one_release(replicas, cli, project):
    first, second = replicas
    maintainer_token = first.issue_token("boss", "maintainer")
    with first.use_environment():
        cli(
            "import",
            testutils.write_jsonl(
                project / "log.jsonl", testutils.simulate_episodes("risky", 800, 0.2, 0.9)
            ),
        )
    report = json.loads(
        second.send_request("/api/report", maintainer_token, {"format": "json"}).json()["text"]
    )
    (proposal_id,) = (p["id"] for p in report["proposals"] if p["action"] == "retire")
    with ThreadPoolExecutor(2) as pool:
        responses = list(
            pool.map(
                lambda r: r.send_request("/api/apply", maintainer_token, {"ids": [proposal_id]}),
                replicas,
            )
        )
    assert sorted(response.status_code for response in responses) == [200, 409]
    with first.use_environment():
        assert [(r["number"], r["author"]) for r in cli("history", "--json").json[:-1]] == [
            (1, "boss")
        ]
    testutils.wait_until(
        lambda: all(
            "retired" in r.call_tool(maintainer_token, "read_skill", name="risky") for r in replicas
        )
    )


def test_only_a_maintainer_sees_task_text(server):
    agent_token, ci_token, maintainer_token = (
        server.issue_token(role, role) for role in ("agent", "ci", "maintainer")
    )
    server.call_tool(agent_token, "find_skills", task="Sort the mail inbox about the merger")
    for report_format in ("markdown", "json", "html"):
        report = server.send_request(
            "/api/report", ci_token, {"format": report_format}
        ).raise_for_status()
        assert "merger" not in report.text
    assert "merger" in server.send_request("/api/export", maintainer_token).text


def test_metrics_count_requests(server):
    token = server.issue_token("dev")
    server.call_tool(token, "read_skill", name="mail")
    server.send_request("/made/up")
    metrics = server.send_request("/metrics", token).text
    counts = re.findall(r'request_seconds_count{path="(.*)",status="(.*)"} 1.0', metrics)
    assert {("/mcp", "200"), ("other", "401")} <= {*counts}
    assert "skillcull_skills 2.0" in metrics


def test_skills_are_pulled_from_git(tmp_path, checkout):
    testutils.create_repository(checkout)
    testutils.run_git(tmp_path, "clone", checkout, "clone")
    server = TeamReplica(tmp_path / "server", tmp_path / "clone")
    token = server.issue_token("dev")
    server.start("--pull", "1")
    try:
        testutils.write_skill(checkout, "charts", body="Plot it.")
        testutils.commit_all(checkout)
        testutils.wait_until(
            lambda: "Plot it." in server.call_tool(token, "read_skill", name="charts")
        )
    finally:
        server.kill()


def test_agent_upload_sets_no_label_canary_or_late_offer(server):
    agent_token, ci_token = server.issue_token("dev"), server.issue_token("build", "ci")
    upload = [{"id": "e", "extra": {"oracle": "mail"}}, {"id": "run", "canary": "k"}]
    server.send_request("/api/episodes", agent_token, {"episodes": upload}).raise_for_status()
    server.send_request(
        "/api/outcomes", ci_token, {"episodes": ["e"], "reward": 0}
    ).raise_for_status()
    late = {"id": "e", "offers": [{"skill": "mail", "offered": True, "p": 0.5}]}
    server.send_request("/api/episodes", agent_token, {"episodes": [late]}).raise_for_status()
    assert [(e.id, e.extra, e.offers) for e in server.load_episodes()] == [("e", {}, [])]


def test_members_erasure_keeps_older_training_jobs(server):
    job = testutils.write_file(server.home.training / "run/job.json", "{}")
    agent_token = server.issue_token("dev")
    server.send_request(
        "/api/episodes", agent_token, {"episodes": [{"id": "e", "conversation": "c"}]}
    )
    assert (
        "1 episode"
        in server.send_request(
            "/api/forget", agent_token, {"field": "conversation", "value": "c"}
        ).text
    )
    assert job.exists()


def test_restore_does_not_reinstate_a_revoked_token(server, cli, tmp_path):
    kept, revoked = server.issue_token("kept"), server.issue_token("former")
    with server.use_environment():
        cli("data", "backup", tmp_path / "backup")
        cli("token", "revoke", "former")
        server.send_request("/api/me", kept)
        server.send_request("/api/me", revoked)
        server.kill()
        for file in server.home.path.glob("ledger.db*"):
            file.unlink()
        assert "new ones: former." in cli("data", "restore", tmp_path / "backup").out
    server.start()
    assert [server.send_request("/api/me", token).status_code for token in (kept, revoked)] == [
        200,
        401,
    ]
