"""The HTTP status code of each error class."""

import pytest

from skillcull.core import errors
from skillcull.team.app import build_error_response


@pytest.mark.parametrize(
    ("error_class", "expected_status"),
    [
        (errors.InvalidInputError, 409),
        (errors.LimitExceededError, 409),
        (errors.ConfigurationError, 409),
        (errors.NotFoundError, 409),
        (errors.ConflictError, 409),
        (errors.MissingDependencyError, 409),
        (errors.ExternalServiceError, 409),
        (errors.UnstorableValueError, 409),
        (errors.LedgerUnavailableError, 503),
        (OSError, 503),
    ],
)
def test_error_status(error_class, expected_status):
    response = build_error_response(error_class("The cause."))
    assert (response.status_code, response.body) == (expected_status, b"The cause.")


def test_invalid_requests_have_documented_statuses(server):
    token = server.issue_token("lead", "maintainer")
    for path, body, expected_status in [
        ("/api/decide", {"action": "block", "skill": "unknown"}, 409),
        ("/api/decide", {"action": "delete", "skill": "mail"}, 422),
        ("/api/apply", {"ids": ["p99"]}, 409),
        ("/api/rollback", {"to": 9}, 409),
        ("/api/outcomes", {"reward": 1}, 409),
        ("/api/outcomes", {"reward": 1, "episodes": ["unknown"]}, 409),
        ("/api/outcomes", {"reward": 1, "commit": {"hash": "f" * 40}}, 200),
    ]:
        assert server.send_request(path, token, body).status_code == expected_status, (path, body)


@pytest.mark.parametrize(("role", "is_blocked"), [("ci", False), ("maintainer", True)])
def test_permission_violation_blocks_skills_only_for_a_maintainer(server, role, is_blocked):
    token = server.issue_token("lead", role)
    episode = {"id": "e", "reads": [{"skill": "risky"}]}
    server.send_request("/api/episodes", token, {"episodes": [episode]}).raise_for_status()
    outcome = {"episodes": ["e"], "reward": 0, "failure": "permission-violation"}
    text = server.send_request("/api/outcomes", token, outcome).json()["text"]
    assert text.startswith("Recorded a verified reward of 0")
    assert ("risky: active -> active, blocked" in text) == is_blocked
