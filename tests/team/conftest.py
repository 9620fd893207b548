import pytest
import testutils
from replicas import TeamReplica


@pytest.fixture
def checkout(tmp_path):
    directory = tmp_path / "checkout"
    mail = testutils.write_skill(directory, "mail", "Sort the mail inbox.", "Open the inbox.")
    testutils.write_file(mail / "scripts/sort.sh", "#!/bin/sh\necho sorted\n")
    testutils.write_skill(directory, "risky", "Tidy the disk.", "Delete things.")
    return directory


@pytest.fixture
def server(tmp_path, checkout):
    with TeamReplica(tmp_path / "server", checkout) as replica:
        yield replica


@pytest.fixture
def replicas(tmp_path, checkout, postgres):
    """Two replicas that share only a database and a checkout."""
    database = postgres.create_database()
    with (
        TeamReplica(tmp_path / "first", checkout, database) as first,
        TeamReplica(tmp_path / "second", checkout, database) as second,
    ):
        yield first, second


@pytest.fixture
def join_team(cli, monkeypatch):
    def install_as_member(server, name="dev", role="agent"):
        with monkeypatch.context() as patch:
            patch.setenv("SKILLCULL_TOKEN", server.issue_token(name, role))
            return cli("install", "claude", "--server", server.url, "--yes")

    return install_as_member
