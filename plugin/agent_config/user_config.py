"""Read a harness's settings as the user wrote them, without skillcull's own edits."""

import tomllib
from collections.abc import Callable, Iterable
from contextlib import suppress
from enum import IntEnum
from pathlib import Path
from typing import Any

from skillcull.core.config.harness_paths import get_table
from skillcull.core.config.home import Home
from skillcull.core.models.skill import Skill, SkillLocation
from skillcull.core.utils.cache import get_file_stamp
from skillcull.plugin.agent_config.jsonc import JsonDocument
from skillcull.plugin.agent_config.receipts import AppliedEdit, load_receipt


class SkillAccess(IntEnum):
    """What a harness's settings allow for one skill, least restrictive first."""

    ENABLED = 0
    LISTING_OFF = 1
    """The harness's whole skill listing is off. No rule targets this skill."""
    MANUAL_ONLY = 2
    """Never offered, but it can be read by name."""
    DISABLED = 3


AccessRule = Callable[[Skill, SkillLocation], SkillAccess]


class UserConfig:
    """Records the signature of every file that it reads, so that a change can be detected."""

    def __init__(self, home: Home, harness: str) -> None:
        self._file_signatures: dict[Path, object] = {home.installs: get_file_stamp(home.installs)}
        receipt = None
        with suppress(OSError, ValueError, TypeError):  # must not stop serving other harnesses
            receipt = load_receipt(home, harness)
        self._records = receipt.files if receipt else {}
        self.is_taken_over = bool(receipt and receipt.take_over)

    def is_stale(self) -> bool:
        return any(
            get_file_stamp(path) != previous
            for path, previous in list(self._file_signatures.items())
        )

    def read(self, path: Path) -> dict[str, Any]:
        """Parse a TOML or JSONC file. A missing or invalid one is empty."""
        self._file_signatures[path] = get_file_stamp(path)
        try:
            text = path.read_text("utf-8-sig")
            config = tomllib.loads(text) if path.suffix == ".toml" else parse_jsonc(text)
        except (OSError, ValueError):
            return {}
        for file, record in self._records.items():
            if Path(file).resolve() == path.resolve():
                for applied in reversed(record.applied_edits):
                    _revert_edit(config, applied)
        return config


def parse_jsonc(text: str) -> dict[str, Any]:
    """Return the object in `text`, or an empty one if `text` is invalid."""
    try:
        return get_table(JsonDocument(text).data)
    except (ValueError, RecursionError):
        return {}


def merge_configs(configs: Iterable[dict[str, Any]]) -> dict[str, Any]:
    """Merge mappings recursively. For any other value, the last config wins."""
    merged: dict[str, Any] = {}
    for config in configs:
        for key, value in config.items():
            is_table = isinstance(value, dict)
            merged[key] = merge_configs([get_table(merged, key), value]) if is_table else value
    return merged


def get_list(config: dict[str, Any], *keys: str) -> list[Any]:
    """Return the list at `keys` in `config`, or an empty one for any other value."""
    value = get_table(config, *keys[:-1]).get(keys[-1])
    return value if isinstance(value, list) else []


def _revert_edit(config: dict[str, Any], applied: AppliedEdit) -> None:
    """Revert `applied` in memory, unless the user has since changed the value."""
    keys, value = applied.edit.keys, applied.edit.value
    if not keys:
        return
    parent = get_table(config, *keys[:-1])
    if applied.edit.operation == "append":
        with suppress(ValueError):
            get_list(config, *keys).remove(value)
    elif keys[-1] in parent and parent[keys[-1]] == value:
        # The TOML values that skillcull replaces are booleans, which are valid JSON too.
        previous = (
            parse_jsonc(f'{{"value": {applied.previous_source}\n}}')
            if applied.previous_source
            else {}
        )
        if previous:
            parent[keys[-1]] = previous["value"]
        else:
            del parent[keys[-1]]
