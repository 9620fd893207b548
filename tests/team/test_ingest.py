"""What an agent's token can change in an episode, before and after its verified outcome."""

import json
import time

import testutils

from skillcull.core.ledger.database import Ledger
from skillcull.core.ledger.episodes import lookup, storage
from skillcull.core.ledger.ingest import pending
from skillcull.core.ledger.ingest.outbox import write_pending_event
from skillcull.core.models.episode import Episode, Outcome, Read, get_utc_now

EPISODE = {
    "id": "e",
    "offers": [{"skill": "risky", "offered": True, "p": 0.5}],
    "reads": [{"skill": "risky", "via": "native"}],
    "branch": "main",
    "turns": 3,
}


def upload_episodes(server, token, *records):
    response = server.send_request("/api/episodes", token, {"episodes": records})
    return response.raise_for_status().json()["findings"]


def record_failure(server, episode_id):
    body = {"episodes": [episode_id], "reward": 0}
    server.send_request("/api/outcomes", server.issue_token("build", "ci"), body).raise_for_status()


def test_an_upload_cannot_change_a_verified_episode(server):
    token = server.issue_token("dev")
    upload_episodes(server, token, EPISODE)
    record_failure(server, "e")
    before = server.load_episodes()
    text_fields = (
        "model",
        "task",
        "task_type",
        "task_id",
        "branch",
        "end_commit",
        "ungraded_reason",
    )
    for change in (
        {"reads": []},
        {"reads": [{"skill": "mail", "via": "native", "time": "2020-01-01T00:00:00Z"}]},
        {"reads": [{"skill": "risky", "version": "0" * 16, "via": "native"}]},
        {"offers": [{"skill": "mail", "offered": True, "p": 0.5}]},
        {"canary": "c", "reads": []},
        {"changed_files": False, "turns": 9, "time": time.time(), "extra": {"output": "x"}},
        dict.fromkeys(text_fields, "changed"),
    ):
        upload_episodes(server, token, EPISODE | change)
        assert server.load_episodes() == before, change


def test_a_late_sync_keeps_its_counters_claims_and_other_episodes(server):
    token = server.issue_token("dev")
    upload_episodes(server, token, EPISODE)
    record_failure(server, "e")
    late = EPISODE | {"tokens": 500, "outcomes": [{"reward": 1, "source": "verified"}]}
    assert upload_episodes(server, token, late, EPISODE | {"id": "next"}) == []
    first, second = server.load_episodes()
    assert (first.tokens, second.reads[0].skill) == (500, "risky")
    assert [(o.source, o.reward) for o in first.outcomes] == [("claimed", 1), ("verified", 0)]
    (rejection,) = upload_episodes(server, token, EPISODE | {"reads": [{"skill": "mail"}]})
    assert "already has a verified outcome" in rejection


def test_a_read_over_mcp_after_the_outcome_gets_its_own_episode(server):
    token = server.issue_token("dev")
    server.call_tool(token, "find_skills", task="Tidy the disk")
    (first_episode,) = server.load_episodes()
    server.call_tool(token, "read_skill", name="risky", episode=first_episode.id)
    record_failure(server, first_episode.id)
    assert "Open the inbox" in server.call_tool(
        token, "read_skill", name="mail", episode=first_episode.id
    )
    verified, detached = server.load_episodes()
    assert [read.skill for read in verified.reads] == ["risky"]
    assert (detached.reads[0].skill, detached.member, detached.outcomes) == ("mail", "dev", [])


def test_a_delayed_read_joins_the_episode_only_if_it_preceded_the_outcome(database, home):
    before, verified_at, after = get_utc_now(), get_utc_now(), get_utc_now().replace(year=2999)
    outcome = Outcome(reward=0, source="verified", time=verified_at)
    with Ledger(home) as ledger:
        with ledger.begin_write() as db:
            storage.record_episodes(db, [Episode(id="e", member="dev", outcomes=[outcome])])
        for skill, read_at in (("early", before), ("late", after)):
            event = Episode(id="e", member="dev", reads=[Read(skill=skill, time=read_at)])
            write_pending_event(home, event.model_dump(mode="json"))
        pending.deliver_pending_events(ledger)
        with ledger.begin_read() as db:
            assert [[r.skill for r in e.reads] for e in lookup.load_all_episodes(db)] == [
                ["early"],
                ["late"],
            ]


def test_a_member_cannot_change_another_members_episode(server):
    owner_token, other_token = server.issue_token("dev"), server.issue_token("other")
    server.call_tool(owner_token, "find_skills", task="Tidy the disk")
    upload_episodes(server, owner_token, EPISODE)
    before = server.load_episodes()
    for episode in before:
        (rejection,) = upload_episodes(
            server, other_token, {"id": episode.id, "member": "dev", "turns": 1}
        )
        assert "someone else's" in rejection
        server.call_tool(other_token, "read_skill", name="mail", episode=episode.id)
        reply = server.call_tool(other_token, "report_outcome", reward=0, episode=episode.id)
        assert "no such episode" in reply
    assert server.load_episodes()[:2] == before


def test_extra_overrides_no_field_of_the_export(server):
    forged = {"id": "x", "reward": 1, "source": "verified", "member": "lead", "canary": "c"}
    forged |= {"reads": ["mail"], "outcomes": [], "oracle": "mail", "Oracle": "mail"}
    upload_episodes(
        server, server.issue_token("dev"), {"id": "e", "member": "lead", "extra": forged}
    )
    line = json.loads(
        server.send_request("/api/export", server.issue_token("lead", "maintainer")).text
    )
    assert (line["id"], line["member"], line["reads"]) == ("e", "dev", [])
    assert not line.keys() & {"reward", "source", "canary", "outcomes", "oracle", "Oracle"}


def test_future_timestamps_are_not_stored(server):
    future = "2999-01-01T00:00:00Z"
    outcomes = [{"reward": 1, "source": "verified", "time": future}]
    record = {"id": "e", "time": future, "reads": [{"skill": "mail", "time": future}]}
    token = server.issue_token("runner", "ci")
    for _ in range(2):
        upload_episodes(server, token, record | {"outcomes": outcomes})
    record_failure(server, "e")
    (episode,) = server.load_episodes()
    assert max(episode.time, episode.reads[0].time) <= get_utc_now()
    assert [outcome.reward for outcome in episode.outcomes] == [1, 0]


def test_a_team_block_follows_a_rename_on_the_server_and_on_a_member(
    server, checkout, join_team, cli, home, user_home
):
    join_team(server, role="maintainer")
    cli("team", "block", "risky")
    (checkout / "risky").rename(checkout / "cleaner")
    testutils.write_skill(checkout, "cleaner", "Tidy the disk.", "Delete things.")
    testutils.write_skill(checkout, "charts", "Plot data.", "Draw the axes.")
    testutils.write_skill(
        user_home / ".claude/skills", "sweeper", "Tidy the disk.", "Delete   things."
    )

    def sync_skill_names():
        cli("team", "sync")
        return sorted(path.parent.name for path in home.team_skills.rglob("SKILL.md"))

    assert testutils.wait_until(lambda: "charts" in sync_skill_names())
    assert sync_skill_names() == ["charts", "mail"]
    settings = user_home / ".claude/settings.json"
    assert json.loads(settings.read_text())["skillOverrides"] == {"sweeper": "off"}
    cli("team", "restore", "cleaner")
    assert sync_skill_names() == ["charts", "cleaner", "mail"]
    assert "skillOverrides" not in json.loads(settings.read_text())


def test_only_the_ci_role_records_judged_outcomes(server):
    for role in ("agent", "ci"):
        judged = {"outcomes": [{"reward": 1, "source": "judged"}]}
        records = [{"id": f"{role}-live"}, {"id": f"{role}-canary", "canary": "c"}]
        upload_episodes(server, server.issue_token(role, role), *(r | judged for r in records))
    assert {episode.id: episode.outcomes[0].source for episode in server.load_episodes()} == {
        "agent-live": "claimed",
        "ci-live": "judged",
        "ci-canary": "judged",
    }
