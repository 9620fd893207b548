"""Store the input schemas of MCP tools, and validate a contract's calls against them."""

import json
from collections.abc import Iterator
from typing import Any

from skillcull.core.config.home import Home
from skillcull.core.errors import InvalidInputError
from skillcull.core.utils.files import write_atomically

ToolSchemas = dict[str, dict[str, Any]]
"""Input schemas by server name, then by tool name."""


def load_schemas(home: Home) -> ToolSchemas:
    """Return the saved schemas, or none if the snapshot is missing or invalid."""
    try:
        return parse_snapshot(home.tools.read_text("utf-8"))
    except (OSError, InvalidInputError):
        return {}


def save_schemas(home: Home, schemas: ToolSchemas) -> None:
    """Merge `schemas` into the snapshot. Other servers keep their saved schemas."""
    snapshot = {
        server: {"tools": [{"name": name, "inputSchema": schema} for name, schema in tools.items()]}
        for server, tools in (load_schemas(home) | schemas).items()
    }
    write_atomically(home.tools, json.dumps(snapshot, indent=2).encode())


def parse_snapshot(text: str) -> ToolSchemas:
    """Parse the text of a `tools.json`. Raises `InvalidInputError` if it is malformed."""
    try:
        return {
            server: {str(tool["name"]): dict(tool["inputSchema"]) for tool in listing["tools"]}
            for server, listing in json.loads(text).items()
        }
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        shape = '{"SERVER": {"tools": [{"name": ..., "inputSchema": ...}]}}'
        raise InvalidInputError(f"A snapshot is JSON of this shape: {shape}") from None


def validate_arguments(
    schema: dict[str, Any], arguments: dict[str, Any] | list[str]
) -> list[str] | None:
    """Return the validation errors of `arguments`, or None if `schema` is invalid.

    If `arguments` is a list of names, value types are not checked.
    """
    from jsonschema import SchemaError, validators
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    validator_class = validators.validator_for(schema, default=validators.Draft202012Validator)
    instance = arguments if isinstance(arguments, dict) else dict.fromkeys(arguments)
    try:
        validator_class.check_schema(schema)
        # The empty registry prevents a `$ref` from being fetched.
        errors = list(validator_class(schema, registry=Registry()).iter_errors(instance))
    except (SchemaError, Unresolvable, RecursionError):
        return None
    unknown = list(_find_unknown_arguments(schema, instance))
    return unknown + [
        f"{error.json_path.removeprefix('$.')}: {error.message}" if error.path else error.message
        for error in errors
        if not (unknown and error.validator == "additionalProperties")
        and not (error.path and isinstance(arguments, list))
    ]


def _find_unknown_arguments(schema: dict[str, Any], instance: dict[str, Any]) -> Iterator[str]:
    """Most schemas allow extra keys, so validation would miss a renamed optional argument."""
    extension_keywords = (
        "patternProperties",
        "additionalProperties",
        "allOf",
        "anyOf",
        "oneOf",
        "$ref",
    )
    if "properties" in schema and not any(schema.get(key) for key in extension_keywords):
        for name in instance:
            if name not in schema["properties"]:
                yield f"it takes no argument {name!r}"
