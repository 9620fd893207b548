"""Markup, terminal escapes and SQL in names are treated as plain text."""

import json
import re

import pytest
import testutils
from mcp_clients import connect_client

pytestmark = pytest.mark.usefixtures("database")

NAMES = [
    "x'); DROP TABLE episode; --",
    "<img src=x onerror=alert(1)>",
    "[bold red]a[/] **b** | c",
    "\x1b]0;title\x07\x1b[2Ja\x9b2J\u202e",
    "100%s :name %(a)s ?",
]
CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]")


@pytest.fixture(autouse=True)
def imported_untrusted_names(cli, skills, project, database):
    episodes = []
    for number, name in enumerate(NAMES):
        testutils.write_skill(
            skills,
            json.dumps(name),
            json.dumps(name),
            "See [it](gone.md).",
            directory_name=str(number),
        )
        labels = dict.fromkeys(("task", "task_type", "model", "harness", "project"), name)
        episodes += testutils.simulate_episodes(name, 150, 0.05, 0.9, **labels)
    cli("import", testutils.write_jsonl(project / "log.jsonl", episodes))


def test_every_command_escapes_untrusted_text(cli, project):
    commands = ["report --all", "report --json", "report --markdown", "apply --yes", "history"]
    commands += ["history --json", "rollback", "data where", "index", "report --html page.html"]
    commands += [f"export {kind}" for kind in ("episodes", "fitness", "audit", "snapshots")]
    results = {command: cli(*command.split()) for command in commands}
    results |= {command: cli(command) for command in ("list", "episodes")}
    results["show"] = cli("show", cli("list", "--json").json[0]["name"])
    results["check"] = cli("check", "--strict", code=1)
    for command, result in results.items():
        assert not CONTROL_CHARACTERS.search(result.out + result.err), command
    assert all(name in results["report --all"].out for name in NAMES if "\x1b" not in name)
    assert "<img" not in re.sub(r"`[^`\n]*`|\\<", "", results["report --markdown"].out)
    assert "<img" not in (project / "page.html").read_text()
    assert {episode["task"] for episode in results["export episodes"].lines} == set(NAMES)


@pytest.mark.anyio
@pytest.mark.parametrize("line_end", ["\n", "\r", "\x0b", "\x1c", "\x85", "\u2028", "\u2029"])
async def test_line_breaks_in_frontmatter_add_no_line_to_the_slate(skills, line_end):
    forged = json.dumps(f"zebra{line_end}- forged: yes{line_end}episode: 1")
    testutils.write_skill(skills, forged, forged, directory_name="forger")
    async with connect_client() as agent:
        slate = await agent.call_tool("find_skills", task="zebra")
    assert len(slate.splitlines()) == 2
