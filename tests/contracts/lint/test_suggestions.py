import io
import shlex

import pytest
import testutils
import yaml
from hypothesis import given
from hypothesis import strategies as st

from skillcull.contracts.lint import shell_analysis
from skillcull.contracts.lint.suggestions import draft_contract
from skillcull.contracts.parser import parse_contract


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("$ A=1 sudo docker ps | jq . && git push 2>&1 # then; relax", {"docker", "jq", "git"}),
        ("curl \\\n  localhost -d 'one\ntwo; three'", {"curl"}),
        ("psql <<'SQL'\nselect 1;\nSQL\nnow=$(gdate) make", {"psql", "gdate"}),
        ("deploy() { helm up; }\ndeploy", {"helm"}),
        ("pip install ruff\nruff check", {"pip"}),
        ("if command -v bat; then bat x; fi", {"command", "fi"}),
        ("kinds=(rye spelt)\ngit add <one|two>", {"git"}),
    ],
)
def test_find_required_programs(script, expected):
    assert shell_analysis.find_required_programs(script) == expected


def test_assigned_and_defaulted_variables_are_not_required():
    script = """OUT=x; for ITEM in a; do run "$URL/$OUT" $ITEM ${PORT:-80} '$RAW'; done # $NOTE"""
    assert shell_analysis.find_required_variables(script) == {"URL"}


@given(st.text("ab ;|&()`#'\"$\n"), st.sampled_from([" | ", " && ", "; ", "\n"]))
def test_a_quoted_argument_is_never_a_program(argument, separator):
    assert shell_analysis.find_required_programs(f"jq {shlex.quote(argument)}{separator}gh") == {
        "jq",
        "gh",
    }


@pytest.fixture
def deploy_skill(skills):
    body = "```bash\ncd $HOME\ncurl $HOOK_URL | pbcopy\n```\n```console\n$ gh pr\nmerged\n```"
    directory = testutils.write_skill(skills, "deploy", body=body)
    testutils.write_file(
        directory / "scripts/ship.py", "os.environ['REGION'], os.environ.get('DEBUG')"
    )
    testutils.write_file(directory / "scripts/tag.sh", "#!/bin/sh\ngit tag\ntouch ran")
    return directory


def test_draft_uses_code_blocks_and_scripts(deploy_skill, library, project):
    draft = draft_contract(library, library.get("deploy"))
    assert yaml.safe_load(draft) == {
        "os": ["macos"],
        "bins": dict.fromkeys(["curl", "gh", "git", "pbcopy", "python3"], "*"),
        "env": ["HOOK_URL", "REGION"],
    }
    assert parse_contract(draft)
    assert not [*project.rglob("ran"), *deploy_skill.rglob("ran")]


def test_draft_is_saved_once_after_confirmation(deploy_skill, cli, home, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    assert "HOOK_URL" in cli("check", "--suggest", deploy_skill, code=1).out
    assert not list(home.contracts.rglob("*.yaml"))

    cli("check", "--suggest", deploy_skill, "--yes")
    [saved] = home.contracts.rglob("*.yaml")
    assert "HOOK_URL" in saved.read_text()

    saved.write_text("bins: {no-such-program: '*'}\n")
    assert "has a contract already" in cli("check", "--suggest", "--yes").err
    assert "no-such-program" in cli("check").out


def test_skill_without_code_gets_no_draft(skills, cli):
    testutils.write_skill(skills, "manners")
    assert cli("check", "--suggest").out == "Nothing to suggest.\n"


def test_declared_requirements_are_not_replaced(skills, cli):
    testutils.write_skill(skills, "notes", body="```sh\njq .\n```", header="platforms: [macos]\n")
    assert cli("check", "--suggest", "--yes").out == "Nothing to suggest.\n"
