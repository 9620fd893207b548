"""Detection of logged-in clients, and the settings that a run inherits. All logins are dummies."""

import json
import tomllib

import pytest

from skillcull.core.errors import ConfigurationError
from skillcull.sandboxes.agents.factory import AGENT_PRESETS, create_agent, find_logged_in_clients
from skillcull.sandboxes.agents.logins import require_login
from skillcull.sandboxes.backends.local.launch import ScratchLayout

GEMINI_OAUTH = '{"security": {"auth": {"selectedType": "oauth-personal"}}}'
CODEX_PROVIDER = 'model_provider = "own"\n[model_providers.own]\nname = "Own"\n'
LOGINS = {
    "claude": {".claude/.credentials.json": '{"claudeAiOauth": {}}'},
    "codex": {".codex/auth.json": "{}"},
    "gemini": {".gemini/settings.json": GEMINI_OAUTH, ".gemini/oauth_creds.json": "{}"},
    "opencode": {".local/share/opencode/auth.json": '{"openai": {"type": "oauth"}}'},
}


@pytest.fixture(autouse=True)
def bin_directory(tmp_path, monkeypatch):
    """All four clients are installed, as empty files: detection must not start them."""
    directory = tmp_path / "bin"
    directory.mkdir()
    for name in AGENT_PRESETS:
        (directory / name).touch(0o755)
    monkeypatch.setenv("PATH", str(directory))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    return directory


@pytest.fixture
def write_files(user_home):
    def write(files):
        for name, text in files.items():
            (user_home / name).parent.mkdir(parents=True, exist_ok=True)
            (user_home / name).write_text(text)

    return write


@pytest.fixture
def layout(tmp_path):
    return ScratchLayout(
        workdir=tmp_path / "work", home=tmp_path / "home", temporary_directory=tmp_path / "tmp"
    )


def test_default_is_the_first_installed_and_logged_in_client(write_files, bin_directory):
    for name in reversed(LOGINS):
        write_files(LOGINS[name])
        assert create_agent().name == name
    assert find_logged_in_clients() == ["claude", "codex", "gemini", "opencode"]
    (bin_directory / "claude").unlink()
    write_files({".codex/config.toml": "invalid"})
    assert find_logged_in_clients() == ["gemini", "opencode"]


def test_error_names_each_login_command_or_an_installation(bin_directory):
    commands = "`claude auth login`.*`codex login`.*`gemini`.*`opencode auth login`"
    with pytest.raises(ConfigurationError, match=commands):
        create_agent()
    for path in bin_directory.iterdir():
        path.unlink()
    with pytest.raises(ConfigurationError, match="npm install -g"):
        create_agent()


@pytest.mark.parametrize(
    ("files", "variables", "expected_clients"),
    [
        ({".claude.json": '{"oauthAccount": {"accountUuid": "1"}}'}, {}, ["claude"]),
        ({".claude.json": '{"numStartups": 3}'}, {}, []),
        ({}, {"CLAUDE_CODE_OAUTH_TOKEN": "dummy"}, ["claude"]),
        ({}, {"CODEX_API_KEY": "dummy"}, ["codex"]),
        ({}, {"CODEX_API_KEY": "", "STRIPE_API_KEY": "dummy"}, []),
        ({".codex/config.toml": CODEX_PROVIDER}, {}, ["codex"]),
        ({".codex/config.toml": CODEX_PROVIDER + 'env_key = "OWN"'}, {}, []),
        (
            {".codex/config.toml": CODEX_PROVIDER + 'env_key = "OWN"', ".codex/.env": "OWN=dummy"},
            {},
            ["codex"],
        ),
        ({".gemini/settings.json": GEMINI_OAUTH}, {}, []),
        ({".env": "export GEMINI_API_KEY='dummy'"}, {}, ["gemini"]),
        ({".local/share/opencode/auth.json": "{}"}, {}, []),
        ({".config/opencode/opencode.json": '{"model": "ollama/a",}'}, {}, ["opencode"]),
        ({}, {"OPENROUTER_API_KEY": "dummy"}, ["opencode"]),
    ],
)
def test_login_is_detected(write_files, monkeypatch, files, variables, expected_clients):
    write_files(files)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert find_logged_in_clients() == expected_clients


@pytest.mark.parametrize(
    ("client", "files", "expected_message"),
    [
        ("codex", {}, "Run `codex login`"),
        ("codex", {".codex/config.toml": 'cli_auth_credentials_store = "keyring"'}, '= "file"'),
        ("codex", {".codex/config.toml": "model ="}, "Cannot parse .*config.toml"),
        ("gemini", {}, "Run `gemini`"),
        ("gemini", {".gemini/settings.json": "[]"}, "must be an object"),
        ("gemini", {".gemini/settings.json/file": ""}, "Cannot read .*settings.json"),
        ("opencode", {}, "Run `opencode auth login`"),
        ("opencode", {".config/opencode/opencode.json": "{"}, "Cannot parse .*opencode.json"),
    ],
)
def test_launch_names_the_fix(write_files, layout, client, files, expected_message):
    write_files(files)
    with pytest.raises(ConfigurationError, match=expected_message):
        create_agent(command=client).build_local_launch(layout)


def test_codex_provider_secrets_stay_out_of_files_and_arguments(write_files, layout):
    secrets = 'experimental_bearer_token = "dummy-a"\nhttp_headers = { X-Key = "dummy-b" }'
    write_files({".codex/config.toml": CODEX_PROVIDER + secrets})
    launch = create_agent(command="codex").build_local_launch(layout)
    config_text = launch.home_files[".codex/config.toml"].decode()
    provider = tomllib.loads(config_text)["model_providers"]["own"]
    assert "dummy-" not in config_text + str(launch.arguments)
    assert launch.variables[provider["env_key"]] == "dummy-a"
    assert launch.variables[provider["env_http_headers"]["X-Key"]] == "dummy-b"


def test_opencode_layers_are_merged_and_references_resolved(write_files, monkeypatch):
    options = {"apiKey": "{file:key}", "baseURL": "{env:OWN_URL}"}
    user_config = {"model": "own/a", "provider": {"own": {"options": options}}, "plugin": ["p"]}
    write_files(
        {".config/opencode/opencode.json": json.dumps(user_config), ".config/opencode/key": 'a"b\n'}
    )
    monkeypatch.setenv("OWN_URL", "http://own.invalid")
    monkeypatch.setenv("OPENCODE_CONFIG_CONTENT", '{"provider": {"own": {"name": "Own"}}}')
    provider = {"name": "Own", "options": {"apiKey": 'a"b', "baseURL": "http://own.invalid"}}
    assert require_login("opencode").settings == {"model": "own/a", "provider": {"own": provider}}


@pytest.mark.parametrize(
    ("client", "path", "template"),
    [
        ("codex", ".codex/config.toml", 'model = "%s"'),
        ("gemini", ".gemini/settings.json", '{"model": {"name": "%s"}}'),
        ("opencode", ".config/opencode/opencode.json", '{"model": "own/%s"}'),
    ],
)
def test_agent_key_changes_with_the_configured_model(write_files, client, path, template):
    keys = []
    for model in ("a", "b", "a"):
        write_files({path: template % model})
        keys.append(create_agent(command=client).key)
    assert keys[0] == keys[2] != keys[1]


@pytest.mark.parametrize("client", ["codex", "gemini", "opencode"])
def test_launch_links_the_login_and_selects_the_model(write_files, layout, user_home, client):
    write_files(LOGINS[client])
    launch = create_agent(command=client, model="-other").build_local_launch(layout)
    login_path = list(LOGINS[client])[-1]
    assert launch.home_links[login_path] == user_home / login_path
    assert launch.arguments[-1] == "--model=-other"
