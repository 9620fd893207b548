"""Policies, and their translation for macOS, which these tests cannot run."""

import os
import re
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from skillcull.sandboxes.backends.local.host_view import build_host_policy
from skillcull.sandboxes.backends.local.policy import Policy, iter_symlinks
from skillcull.sandboxes.backends.local.seatbelt import build_seatbelt_command

paths = st.lists(st.sampled_from(["a", "a-b", 'q") (x']), min_size=1, max_size=4).map(
    lambda parts: Path("/", *parts)
)
policies = st.dictionaries(paths, st.sampled_from(["hidden", "read", "write"])).map(
    lambda rules: Policy(rules=rules)
)


@given(policies, paths)
def test_the_last_matching_rule_has_the_access_of_the_longest_path(policy, path):
    matches = [access for parent, access in policy.list_rules() if path.is_relative_to(parent)]
    assert ["read", *matches][-1] == policy.get_access(path)


@given(policies, st.booleans())
def test_a_seatbelt_profile_takes_each_path_as_a_parameter(policy, is_client):
    _, _, profile, *definitions = build_seatbelt_command(policy, Path("/scratch"), is_client)
    parameters = dict(definition.removeprefix("-D").split("=", 1) for definition in definitions)
    assert set(re.findall(r'\(param "(\w+)"\)', profile)) <= parameters.keys()
    assert {str(path) for path, _ in policy.list_rules()} <= set(parameters.values())
    assert profile.count("(") == profile.count(")")
    assert 'q"' not in profile
    assert "remote ip" not in profile


def test_symlinks_are_listed_in_the_order_of_resolution(tmp_path):
    (tmp_path / "3.12.1/bin").mkdir(parents=True)
    (tmp_path / "3.12").symlink_to("3.12.1")
    (tmp_path / "python").symlink_to(tmp_path / "3.12/bin/../bin")
    (tmp_path / "loop").symlink_to("loop")
    assert [path.name for path, _ in iter_symlinks(tmp_path / "python")] == ["python", "3.12"]
    assert len(list(iter_symlinks(tmp_path / "loop"))) == 40


def test_only_the_programs_in_the_home_directory_are_visible(user_home, monkeypatch):
    expected = {
        ".local/bin/script": "read",
        ".local/share/pipx/tool/bin/tool": "read",
        ".local/share/pipx/tool/lib/module.py": "read",
        ".nvm/v22/bin/node": "read",
        ".nvm/v22/lib/module.js": "read",
        ".cargo/bin/cargo": "read",
        ".claude/local/node_modules/client/cli.js": "read",
        ".cargo/credentials.toml": "hidden",
        ".local/share/keyrings/login": "hidden",
        ".claude/plugins/x/bin/helper": "hidden",
        ".ssh/config": "hidden",
    }
    for name in expected:
        (user_home / name).parent.mkdir(parents=True, exist_ok=True)
        (user_home / name).touch()
    (user_home / ".local/bin/tool").symlink_to("../share/pipx/tool/bin/tool")
    entries = ["", ".local/bin", ".nvm/v22/bin", ".cargo/bin", ".claude/plugins/x/bin"]
    monkeypatch.setenv("PATH", os.pathsep.join(str(user_home / entry) for entry in entries))
    client = user_home / ".claude/local/node_modules/client/cli.js"
    policy = build_host_policy((user_home / ".claude", Path("/")), (client,))
    assert {name: policy.get_access(user_home / name) for name in expected} == expected
    assert policy.get_access(Path("/usr/bin/env")) == "read"


def test_the_repository_of_a_hidden_path_is_hidden(tmp_path):
    (tmp_path / "repository/.git").mkdir(parents=True)
    (tmp_path / "repository/skill").mkdir()
    policy = build_host_policy((tmp_path / "repository/skill",), ())
    assert policy.rules[tmp_path / "repository"] == "hidden"
