"""Proposals on a team's server, on simulated episodes."""

import json

import testutils


def test_a_live_test_starts_only_by_its_id(server, cli, project):
    token = server.issue_token("lead", "maintainer")
    episodes = testutils.simulate_episodes("mail", 100, 1, 0, model="old")
    episodes += testutils.simulate_episodes("mail", 60, 0.5, 0.5, seed=1, model="new")
    with server.use_environment():
        cli("import", testutils.write_jsonl(project / "log.jsonl", episodes))

    def fetch_report():
        report = json.loads(
            server.send_request("/api/report", token, {"format": "json"}).json()["text"]
        )
        return report, next(skill for skill in report["skills"] if skill["name"] == "mail")

    report, mail = fetch_report()
    assert (report["models"], mail["other_models"]) == (["new"], ["old"])
    filtered = server.send_request("/api/report", token, {"format": "json", "model": "old"}).json()
    assert (filtered["is_filtered"], json.loads(filtered["text"])["episodes"]) == (True, 100)
    for body in ({"since": -1}, {"project": "a\0"}):
        assert server.send_request("/api/report", token, body).is_client_error
    for body in ({}, {"ids": []}):
        assert server.send_request("/api/apply", token, body).is_client_error
    assert fetch_report()[1]["p"] is None
    (proposal,) = report["proposals"]
    server.send_request("/api/apply", token, {"ids": [proposal["id"]]}).raise_for_status()
    assert fetch_report()[1]["p"] == 0.5
    decision = {"action": "retire", "skill": "mail"}
    server.send_request("/api/decide", token, decision).raise_for_status()
    assert fetch_report()[1]["category"] == "retired"
