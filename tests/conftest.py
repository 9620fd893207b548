import json
import os
import re
import sys
from dataclasses import dataclass

import pytest
from hypothesis import settings
from postgres import POSTGRES_BIN_DIRECTORY, run_postgres

from skillcull.cli.main import main
from skillcull.core.config.home import Home
from skillcull.core.library.skill_library import SkillLibrary

# Only the embedding model's tests download it, and other tests must not find it in the cache.
os.environ |= {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": os.devnull}

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100)
settings.load_profile("seeded")

_HARNESS_VARIABLES = (
    *("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"),
    *("GEMINI_CLI_SYSTEM_SETTINGS_PATH", "GEMINI_CLI_SYSTEM_DEFAULTS_PATH"),
    *("OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR", "OPENCODE_CONFIG_CONTENT", "OPENCODE_PERMISSION"),
    *("XDG_STATE_HOME", "OPENCODE_AUTH_CONTENT"),
)
# With one of these, a canary that names no agent would choose a developer's own client.
_LOGIN_VARIABLE = re.compile(
    r"ANTHROPIC_|CLAUDE_CODE_(OAUTH|USE)_|CODEX_ACCESS_TOKEN|GOOGLE_|GEMINI_|.*_API_KEY$"
)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Fail a skipped test in CI, where every dependency is installed."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
    return report


@pytest.fixture(autouse=True)
def user_home(tmp_path, monkeypatch):
    """Isolate each test from the real user's agents, skills and ledger."""
    directory = tmp_path / "user"
    directory.mkdir()
    monkeypatch.setenv("HOME", str(directory))
    monkeypatch.setenv("SKILLCULL_HOME", str(tmp_path / "state"))
    monkeypatch.setattr("skillcull.plugin.install.installer.which", lambda _: None)
    monkeypatch.setattr(
        "skillcull.core.config.harness_paths.get_system_directory",
        lambda harness: tmp_path / "etc" / harness,
    )
    skillcull_variables = (
        "SKILLCULL_SKILLS",
        "SKILLCULL_DATABASE_URL",
        "SKILLCULL_SERVER",
        "SKILLCULL_TOKEN",
    )
    for name in (*skillcull_variables, "XDG_CONFIG_HOME", "XDG_DATA_HOME", *_HARNESS_VARIABLES):
        monkeypatch.delenv(name, raising=False)
    for name in list(filter(_LOGIN_VARIABLE.match, os.environ)):
        monkeypatch.delenv(name)
    if "DOCKER_HOST" not in os.environ:  # `uninstall` must not reach a developer's own engine
        monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")
    return directory


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    directory = tmp_path / "project"
    directory.mkdir()
    monkeypatch.chdir(directory)
    return directory


@pytest.fixture
def home():
    return Home.locate()


@pytest.fixture
def skills(tmp_path, monkeypatch):
    """The only directory that skills are loaded from."""
    directory = tmp_path / "skills"
    directory.mkdir()
    monkeypatch.setenv("SKILLCULL_SKILLS", str(directory))
    return directory


@pytest.fixture(scope="session")
def postgres():
    if not POSTGRES_BIN_DIRECTORY:
        pytest.skip("PostgreSQL is not installed.")
    with run_postgres() as server:
        yield server


@pytest.fixture
def on_postgres(postgres, monkeypatch):
    monkeypatch.setenv("SKILLCULL_DATABASE_URL", postgres.create_database())
    return postgres


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request):
    """Run a test once on SQLite and once on PostgreSQL."""
    if request.param == "postgresql":
        request.getfixturevalue("on_postgres")


@pytest.fixture
def library(home, project):
    with SkillLibrary(home, project) as skill_library:
        yield skill_library


@pytest.fixture
def anyio_backend():
    return "asyncio"


@dataclass
class CliResult:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def cli(monkeypatch, capsys):
    """Return a function that runs a command in this process, and asserts its exit `code`."""

    def run_command(*arguments, code=0):
        monkeypatch.setattr(sys, "argv", ["skillcull", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_info:
            main()
        result = CliResult(exit_info.value.code or 0, *capsys.readouterr())
        assert result.code == code, result.out + result.err
        return result

    return run_command


@pytest.fixture
def reported(cli):
    """Return a function that looks up a skill's entry in the JSON report."""
    return lambda name: next(s for s in cli("report", "--json").json["skills"] if s["name"] == name)
