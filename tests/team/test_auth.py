import json
from typing import get_args

import pytest
import testutils
from replicas import TeamReplica, build_tool_call

from skillcull.core.models.enums import TokenRole
from skillcull.plugin.server.initializer import BackgroundInitializer
from skillcull.team.routes import TeamApi

PATHS_BY_MINIMUM_ROLE = {
    "agent": ["/mcp", "/metrics", "/readyz", "/api/me", "/api/catalogue", "/api/files"],
    "ci": ["/api/outcomes", "/api/report", "/api/history"],
    "maintainer": ["/api/apply", "/api/rollback", "/api/decide", "/api/export"],
}
PATHS_BY_MINIMUM_ROLE["agent"] += ["/api/episodes", "/api/forget"]


def test_every_route_rejects_a_missing_revoked_or_insufficient_token(server, cli, home, project):
    paths = {path: role for role, paths in PATHS_BY_MINIMUM_ROLE.items() for path in paths}
    assert {
        route.path for route in TeamApi(BackgroundInitializer(home, project), print).list_routes()
    } < paths.keys()
    tokens = {role: server.issue_token(role, role) for role in get_args(TokenRole)}
    revoked = server.issue_token("former", "maintainer")
    assert server.send_request("/api/me", revoked).status_code == 200
    with server.use_environment():
        cli("token", "revoke", "former")
    assert [server.send_request("/made/up", t).status_code for t in (None, tokens["ci"])] == [
        401,
        404,
    ]
    for path, minimum_role in paths.items():
        for body in (None, {}):
            for token in (None, revoked, "skillcull_" + "0" * 64):
                assert server.send_request(path, token, body).status_code == 401, path
        for role, token in tokens.items():
            is_insufficient = get_args(TokenRole).index(role) < get_args(TokenRole).index(
                minimum_role
            )
            assert (server.send_request(path, token, {}).status_code == 403) == is_insufficient, (
                path,
                role,
            )


def test_only_a_hash_of_a_token_is_stored(server, cli):
    with server.use_environment():
        token = cli("token", "new", "build", "--role", "ci").out.strip()
        assert "has a token" in cli("token", "new", "build", code=1).err
        assert cli("token", "list").out == "build (ci)\n"
    assert "No skill" in server.call_tool(token, "find_skills", task=f"Is {token} valid?")
    stored = [path.read_bytes() for path in server.home.path.rglob("*") if path.is_file()]
    assert not any(token.encode() in content for content in stored)


def test_host_and_origin_are_checked(tmp_path, checkout):
    server = TeamReplica(tmp_path / "server", checkout)
    token = server.issue_token("dev")
    server.start("--allow-host", "skills.example")
    try:
        for headers, status in [
            ({"Host": "other.example"}, 421),
            ({"Origin": "https://other.example"}, 403),
            ({"Origin": "null"}, 403),
            ({"Host": "skills.example", "Origin": "https://skills.example"}, 200),
        ]:
            assert server.send_request("/api/me", token, headers=headers).status_code == status
            call = build_tool_call("read_skill", name="mail")
            assert server.send_request("/mcp", token, call, headers).status_code == status
    finally:
        server.kill()


def test_http_server_requires_a_skills_directory(cli):
    assert "SKILLCULL_SKILLS" in cli("serve", "--http", code=1).err


def test_rate_limit_is_per_token(tmp_path, checkout):
    testutils.write_file(tmp_path / "server/settings.toml", "[server]\nrequests_per_second = 1")
    with TeamReplica(tmp_path / "server", checkout) as server:
        busy_token, idle_token = server.issue_token("busy"), server.issue_token("calm")
        responses = [server.send_request("/api/me", busy_token) for _ in range(30)]
        assert {response.status_code for response in responses[:9]} == {200}
        rejection = next(response for response in responses if response.status_code == 429)
        assert rejection.headers["Retry-After"] == "1"
        assert server.send_request("/api/me", idle_token).status_code == 200


@pytest.mark.parametrize("path", ["/mcp", "/api/episodes"])
def test_oversized_deep_and_malformed_bodies_are_rejected(server, path):
    token = server.issue_token("dev")
    deep_array = b"[" * 200_000 + b"]" * 200_000
    deep_argument = (
        json.dumps(build_tool_call("find_skills", task="DEEP"))
        .encode()
        .replace(b'"DEEP"', deep_array)
    )
    for body in (deep_array, deep_argument, b"\xff\xfe{", b'{"episodes": [{"id": "\\ud800"}]}'):
        assert server.send_request(path, token, body).status_code in (400, 422)

    assert server.send_request(path, token, b" " * 17 * 2**20).status_code == 413
    assert "Open the inbox." in server.call_tool(token, "read_skill", name="mail")
    assert "Traceback" not in server.log.read_text()
