"""Parse `contract.yaml`, reporting the line and key of the first error."""

import re
from difflib import get_close_matches
from typing import Any

import yaml
from pydantic import ValidationError

from skillcull.contracts.model import Contract
from skillcull.contracts.requirement import ContractDiagnostic
from skillcull.core.errors import InvalidInputError
from skillcull.core.utils.safe_yaml import check_yaml_limits
from skillcull.core.utils.text import normalize_pasted_text

MAX_CHARACTERS = 256 * 1024

KeyPath = tuple[str | int, ...]

# YAML reads `>2` as a block scalar and `*` as an alias, so such ranges and globs are quoted first.
_BARE_RANGE = re.compile(
    r"(: +)((?:>=?|!=) *\d[\d.]*(?:,? *[<>!]=? *[\d.]+)*|\*)(?= *([,}#]|$))", re.M
)
_BARE_GLOB = re.compile(r"((?:^ *- |files: +\[?|, ) *)(\*[*./][^\s,\]]*)", re.MULTILINE)


class ContractError(InvalidInputError):
    """A contract file is invalid."""

    def __init__(self, diagnostic: ContractDiagnostic) -> None:
        super().__init__(str(diagnostic))
        self.diagnostic = diagnostic


def parse_contract(text: str, file: str = "contract.yaml") -> Contract:
    """Parse `text`. Raises `ContractError`, whose diagnostic names `file`."""
    if len(text) > MAX_CHARACTERS:
        raise ContractError(ContractDiagnostic(file, 1, "", f"over {MAX_CHARACTERS:,} characters"))
    loader = _LineTrackingLoader(file)
    try:
        return Contract.model_validate(loader.load_text(text))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        message = f"not valid YAML: {getattr(error, 'problem', error)}"
        line = mark.line + 1 if mark else 1
        raise ContractError(ContractDiagnostic(file, line, "", message)) from None
    except ValidationError as error:
        details = error.errors()[0]
        message = _describe_error(details["type"], details["loc"], details["msg"])
        raise loader.create_error(details["loc"], message) from None


def _describe_error(error_type: str, key_path: KeyPath, pydantic_message: str) -> str:
    if error_type == "extra_forbidden":
        suggestions = get_close_matches(str(key_path[-1]).lower(), Contract.model_fields, 1)
        return f"unknown key; did you mean {suggestions[0]}?" if suggestions else "unknown key"
    if error_type == "model_type":
        return "expected keys with values, such as `os: [linux]`"
    if error_type == "missing":
        return f"lacks {key_path[-1]}"
    return pydantic_message.removeprefix("Value error, ")


class _LineTrackingLoader:
    """Convert YAML nodes to plain values, recording each value's line for diagnostics."""

    def __init__(self, file: str) -> None:
        self._file = file
        self._lines: dict[KeyPath, int] = {(): 1}

    def load_text(self, text: str) -> Any:
        text = normalize_pasted_text(text).expandtabs(2)
        text = _BARE_GLOB.sub(r'\1"\2"', _BARE_RANGE.sub(r'\1"\2"', text))
        check_yaml_limits(text)
        documents = [n for n in yaml.compose_all(text, yaml.SafeLoader) if n.value != ""]
        if len(documents) > 1:
            raise ContractError(
                ContractDiagnostic(self._file, documents[1].start_mark.line, "", "a second `---`")
            )
        return self._convert_node(documents[0], (), ()) if documents else {}

    def create_error(self, key_path: KeyPath, message: str) -> ContractError:
        prefix = next(
            key_path[:n] for n in range(len(key_path), -1, -1) if key_path[:n] in self._lines
        )
        key = ".".join(map(str, prefix or key_path[:1]))
        return ContractError(ContractDiagnostic(self._file, self._lines[prefix], key, message))

    def _convert_node(
        self, node: yaml.Node, key_path: KeyPath, ancestors: tuple[yaml.Node, ...]
    ) -> Any:
        if any(node is ancestor for ancestor in ancestors):
            raise self.create_error(key_path, "contains itself")
        ancestors = (*ancestors, node)
        if isinstance(node, yaml.MappingNode):
            fields: dict[str, Any] = {}
            for key_node, item in node.value:
                key = str(key_node.value)
                self._lines[(*key_path, key)] = key_node.start_mark.line + 1
                if key in fields:
                    raise self.create_error((*key_path, key), "is given twice")
                fields[key] = self._convert_node(item, (*key_path, key), ancestors)
            return fields
        if isinstance(node, yaml.SequenceNode):
            items = list(enumerate(node.value))
            self._lines |= {(*key_path, index): item.start_mark.line + 1 for index, item in items}
            return [
                self._convert_node(item, (*key_path, index), ancestors) for index, item in items
            ]
        tag = node.tag.rpartition(":")[2]
        # Only call arguments are typed. Elsewhere scalars stay strings, so 3.10 is not read as 3.1.
        if "arguments" in key_path[:-1] and tag in ("int", "float", "bool", "null"):
            return yaml.safe_load(node.value)
        return "" if tag == "null" else node.value
