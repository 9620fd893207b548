import re
import shlex

import pytest
import typer
from typer.main import get_command

from skillcull.cli.main import app
from skillcull.cli.rendering.help_topics import COMMAND_GROUPS, EVERYDAY_COMMANDS, EXAMPLES

ROOT = get_command(app)


def list_commands(group=ROOT, prefix=""):
    """Yield the path and the command of everything below `group`."""
    for name, command in group.commands.items():
        yield prefix + name, command
        if hasattr(command, "commands"):
            yield from list_commands(command, f"{prefix}{name} ")


COMMANDS = dict(list_commands())


def test_the_everyday_commands_come_first_and_every_command_is_in_one_group(cli):
    out = cli("--help").out
    everyday = out.partition("Everyday:\n")[2].partition("\n\n")[0]
    examples = re.findall(r"\$ skillcull (.*)", everyday)
    assert examples == [EXAMPLES[path][0] for path in EVERYDAY_COMMANDS]
    assert len(examples) == 5
    assert out.index("Everyday:") < min(map(out.index, COMMAND_GROUPS)) < out.index("Options:")
    grouped = [name for names in COMMAND_GROUPS.values() for name in names]
    everyday_names = [path for path in EVERYDAY_COMMANDS if " " not in path]
    assert sorted(grouped + everyday_names) == sorted(ROOT.commands)


def test_no_help_has_a_python_type_or_a_truncated_summary():
    for path, command in {"": ROOT, **COMMANDS}.items():
        text = command.get_help(typer.Context(command, info_name=f"skillcull {path}".strip()))
        assert not re.search(r"<[a-zA-Z]|list\[|\{\w|\[\[|[a-z]\.\.\.$", text, re.M), text
        assert path not in EXAMPLES or f"  skillcull {EXAMPLES[path][0]}" in text


def test_every_command_has_an_example():
    assert EXAMPLES.keys() == {p for p, each in COMMANDS.items() if not hasattr(each, "commands")}


@pytest.mark.parametrize("path", ["report", "canary run"])
def test_a_command_prints_its_placeholders_and_examples(cli, path):
    out = cli(*path.split(), "--help").out
    assert "--model MODEL" in out
    assert f"Examples:\n  skillcull {path}" in out


def test_the_examples_parse(project):
    (project / "episodes.jsonl").touch()
    for path, examples in EXAMPLES.items():
        for example in examples:
            assert example.startswith(path)
            arguments = shlex.split(example.removeprefix(path).partition(">")[0])
            assert COMMANDS[path].make_context(path, arguments).args == []
