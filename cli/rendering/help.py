"""The layout of `--help`: commands grouped by job, examples, and no Python type names."""

import re
from collections.abc import Iterable
from typing import Any

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption

from skillcull.cli.rendering.help_topics import COMMAND_GROUPS, EVERYDAY_COMMANDS, EXAMPLES

# Typer's context and formatter classes are private, so its hooks are annotated with `Any`.


class HelpCommand(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = (each for each in self.params if isinstance(each, TyperArgument))
        return ["[OPTIONS]", *map(format_placeholder, arguments)]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        _write_parameters(self.get_params(ctx), ctx, formatter)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        if examples := EXAMPLES.get(ctx.command_path.partition(" ")[2]):
            with formatter.section("Examples"):
                for example in examples:
                    formatter.write(f"  skillcull {example}\n")


class HelpGroup(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        self._write_commands("Commands", self.commands, formatter)

    def _write_commands(self, title: str, names: Iterable[str], formatter: Any) -> None:
        with formatter.section(title):
            formatter.write_dl([(name, _get_summary(self.commands[name])) for name in names])


class RootHelpGroup(HelpGroup):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        with formatter.section("Everyday"):
            for path in EVERYDAY_COMMANDS:
                command: Any = self
                for name in path.split():
                    command = command.commands[name]
                formatter.write_dl([(path.ljust(width), _get_summary(command))])
                formatter.write(f"{'':{width + 4}}$ skillcull {EXAMPLES[path][0]}\n")
        for title, names in COMMAND_GROUPS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(n.ljust(width), _get_summary(self.commands[n])) for n in names]
                )
        _write_parameters(self.get_params(ctx), ctx, formatter)
        formatter.write_paragraph()
        formatter.write_text("`skillcull COMMAND --help` shows a command's options and examples.")


def apply_help_layout(app: typer.Typer) -> None:
    """Use this module's classes for all commands and groups that are registered on `app`."""
    for command in app.registered_commands:
        command.cls = HelpCommand
    for group in app.registered_groups:
        assert group.typer_instance
        group.cls = HelpGroup
        apply_help_layout(group.typer_instance)


def format_placeholder(parameter: TyperArgument | TyperOption) -> str:
    """Return the text that stands for `parameter`'s value, such as `SKILL` or `lift|fitness`."""
    descriptor = parameter.type_descriptor
    if parameter.metavar:
        return parameter.metavar
    if isinstance(parameter, TyperArgument):
        name = parameter.name.upper()
        return name if parameter.required else f"[{name}]"
    if descriptor.choices:
        return "|".join(descriptor.choices)
    if descriptor.is_path:
        return "PATH"
    if descriptor.item_type in (int, float):
        return "N"
    return parameter.opts[0].rpartition("-")[2].upper()


def describe_parameter(parameter: TyperArgument | TyperOption, context: Any) -> tuple[str, str]:
    """Return the usage and the description of a parameter that is not hidden."""
    record = parameter.get_help_record(context)
    assert record
    usage, description = record
    if isinstance(parameter, TyperArgument):
        return format_placeholder(parameter), description
    if not parameter.is_flag:
        usage = f"{usage.rpartition(' ' + (parameter.metavar or '<'))[0]} "
        usage += format_placeholder(parameter)
    return usage, description


def _write_parameters(parameters: list[Any], context: Any, formatter: Any) -> None:
    for title, kind in (("Arguments", TyperArgument), ("Options", TyperOption)):
        if visible := [each for each in parameters if isinstance(each, kind) and not each.hidden]:
            with formatter.section(title):
                formatter.write_dl([describe_parameter(each, context) for each in visible])


def _get_summary(command: Any) -> str:
    """Return the first sentence of the command's docstring."""
    return re.split(r"(?<=\.)\s", command.help, maxsplit=1)[0]
