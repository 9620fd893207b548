"""Parses untrusted YAML, with limits on depth and size and no implicit typing."""

from typing import Any

import yaml

MAX_DEPTH = 32
MAX_NODES = 20_000

_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def load_untyped_yaml(text: str) -> Any:
    """Parse into dicts, lists and strings. Raises `yaml.YAMLError`."""
    check_yaml_limits(text)
    return yaml.load(text, _Loader)


def check_yaml_limits(text: str) -> None:
    """Check `text` without constructing its values.

    Raises:
        yaml.YAMLError: It is invalid, or exceeds `MAX_DEPTH` or, with aliases expanded,
            `MAX_NODES`.
    """
    node_count = 0
    open_collections: list[tuple[str | None, int]] = []
    anchor_sizes: dict[str | None, int] = {}
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, node_count))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, count_at_start = open_collections.pop()
            anchor_sizes[anchor] = node_count - count_at_start
        elif isinstance(event, yaml.ScalarEvent):
            anchor_sizes[event.anchor] = len(event.value) // 100
        elif isinstance(event, yaml.AliasEvent):
            node_count += anchor_sizes.get(event.anchor, 0)
        node_count += 1
        if len(open_collections) > MAX_DEPTH:
            raise yaml.YAMLError(f"nested deeper than {MAX_DEPTH} levels")
        if node_count > MAX_NODES:
            raise yaml.YAMLError(f"more than {MAX_NODES:,} values")
