"""Reconcile a settings file with the required edits, preserving the user's content."""

import codecs
import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from skillcull.core.errors import ConfigurationError
from skillcull.core.utils.user_files import ReadOnlyFileError, check_writable, write_user_file
from skillcull.plugin.agent_config.jsonc import JsonDocument
from skillcull.plugin.agent_config.receipts import (
    AppliedEdit,
    FileReceipt,
    SettingKeys,
    SettingsEdit,
)
from skillcull.plugin.agent_config.toml import TomlDocument

_MISSING: Any = object()


class SettingsFileError(ConfigurationError):
    """A settings file cannot be parsed or edited safely."""


class SettingsFile:
    """Holds edits in memory until `save`. Raises `SettingsFileError` for an invalid file."""

    def __init__(self, file: str, record: FileReceipt | None = None) -> None:
        self.path = Path(file)
        self._original_bytes = self.path.read_bytes() if self.path.exists() else None
        self.record = FileReceipt([], [], []).merge_with(record)
        self.added: list[SettingsEdit] = []
        self.removed: list[SettingsEdit] = []
        if self._original_bytes is None and () not in self.record.created_keys:
            self.record.created_keys.append(())
        document_type = TomlDocument if self.path.suffix == ".toml" else JsonDocument
        self._is_script = self.path.suffix == ".js"
        try:
            self._script = (self._original_bytes or b"").decode("utf-8-sig")
            self._document = document_type("" if self._is_script else self._script)
        except (ValueError, RecursionError) as error:
            raise SettingsFileError(
                f"{file} cannot be parsed ({error}), so it was not modified."
            ) from None
        self._original_text = self._get_text()

    def get_value(self, *keys: str, default: Any = None) -> Any:
        node = self._document.data
        for key in keys:
            if not isinstance(node, dict) or key not in node:
                return default
            node = node[key]
        return node

    def reconcile_edits(
        self, edits: Sequence[SettingsEdit], preserved: Sequence[SettingsEdit] = ()
    ) -> None:
        """Apply `edits`, and revert every earlier edit that is not in `edits` or `preserved`."""
        retained = [*edits, *preserved]
        for applied in reversed(
            [applied for applied in self.record.applied_edits if applied.edit not in retained]
        ):
            self._revert_edit(applied)
            self.record.applied_edits.remove(applied)
            self.removed.append(applied.edit)
        self._prune_containers()
        for edit in edits:
            if not self.has_edit(edit):
                self._apply_edit(edit)
                self.added.append(edit)

    def has_edit(self, edit: SettingsEdit) -> bool:
        current = self.get_value(*edit.keys, default=_MISSING) if edit.keys else self._script
        if edit.operation == "append":
            return isinstance(current, list) and edit.value in current
        if edit.keys[:1] == ("skillOverrides",) and current == "off":
            return True  # Claude Code's strictest value, which an edit must not relax
        if isinstance(current, dict) and isinstance(edit.value, dict):
            return current == current | edit.value  # the user may have added keys
        return current is not _MISSING and (edit.operation == "default" or current == edit.value)

    def check_writable(self) -> None:
        """Raise `ReadOnlyFileError`, listing the edits to make by hand, if `save` would fail."""
        if self._get_text() == self._original_text:
            return
        try:
            check_writable(self.path)
        except ReadOnlyFileError as error:
            steps = [
                f"  {verb} {_format_edit(edit)}"
                for verb, edits in (("Remove", self.removed), ("Add", self.added))
                for edit in edits
            ]
            advice = (
                "Make it writable, or make these changes (values in JSON) in the source that "
                "generates it, and run the command again:"
            )
            raise ReadOnlyFileError("\n".join([f"{error} {advice}", *steps])) from None

    def save(self) -> None:
        if (text := self._get_text()) == self._original_text:
            return
        self.check_writable()
        is_empty = not (self._script if self._is_script else self._document.data)
        if is_empty and () in self.record.created_keys and not self.path.is_symlink():
            self.path.unlink(missing_ok=True)
            with suppress(OSError):  # remove the script's directory only if it is empty
                if self._is_script:
                    self.path.parent.rmdir()
            return
        bom = codecs.BOM_UTF8 if (self._original_bytes or b"").startswith(codecs.BOM_UTF8) else b""
        write_user_file(self.path, bom + text.encode())

    def _get_text(self) -> str:
        return self._script if self._is_script else self._document.text

    def _apply_edit(self, edit: SettingsEdit) -> None:
        # If it was applied before, the user has since changed the value: record that one instead.
        self.record.applied_edits[:] = [
            applied for applied in self.record.applied_edits if applied.edit != edit
        ]
        previous_source = None
        if not edit.keys:
            self._script = edit.value
        elif edit.operation == "append" and isinstance(items := self.get_value(*edit.keys), list):
            self._document.set_value((*edit.keys, len(items)), edit.value)
        else:
            previous_source = self._set_value(edit)
        self.record.applied_edits.append(AppliedEdit(edit, previous_source))

    def _set_value(self, edit: SettingsEdit) -> str | None:
        """Set a key, creating missing containers. Returns the replaced source text."""
        keys, is_append = edit.keys, edit.operation == "append"
        depth = 0
        while depth < len(keys) and keys[depth] in self._get_table(keys[:depth]):
            depth += 1
        if depth == len(keys) and is_append:
            raise self._create_type_error(keys, "a list")
        previous_source = self._document.get_source(keys) if depth == len(keys) else None
        value = [edit.value] if is_append else edit.value
        for key in reversed(keys[depth + 1 :]):
            value = {key: value}
        self._document.set_value(keys[: depth + 1], value)
        self.record.created_keys.extend(
            keys[:end] for end in range(depth + 1, len(keys) + is_append)
        )
        return previous_source

    def _get_table(self, keys: SettingKeys) -> dict[str, Any]:
        current = self.get_value(*keys)
        if isinstance(current, str) and keys[:1] == ("permission",):  # OpenCode's shorthand
            self._document.set_value(keys, current := {"*": current})
            self.record.expanded_keys.append(keys)
        if not isinstance(current, dict):
            raise self._create_type_error(keys, "a table of settings")
        return current

    def _revert_edit(self, applied: AppliedEdit) -> None:
        keys, value = applied.edit.keys, applied.edit.value
        current = self.get_value(*keys, default=_MISSING)
        if not keys:
            self._script = ""
        elif applied.edit.operation == "append":
            if isinstance(current, list) and value in current:
                self._document.delete_value((*keys, current.index(value)))
        # Remove a `skillcull` entry even if it was modified. Keep the user's other changes.
        elif current == value or (keys[-1] == "skillcull" and current is not _MISSING):
            if applied.previous_source is None:
                self._document.delete_value(keys)
            else:
                self._document.restore_source(keys, applied.previous_source)

    def _prune_containers(self) -> None:
        for keys in sorted(filter(None, self.record.created_keys), key=len, reverse=True):
            if self.get_value(*keys) in ({}, []):
                self._document.delete_value(keys)
            if self.get_value(*keys) is None:
                self.record.created_keys.remove(keys)
        for keys in sorted(self.record.expanded_keys, key=len, reverse=True):
            if isinstance(rule := self.get_value(*keys), dict) and rule.keys() == {"*"}:
                self._document.set_value(keys, rule["*"])
                self.record.expanded_keys.remove(keys)

    def _create_type_error(self, keys: SettingKeys, expected: str) -> SettingsFileError:
        name = ".".join(keys) or "its content"
        return SettingsFileError(f"{self.path}: {name} is not {expected}, so it was not modified.")


def _format_edit(edit: SettingsEdit) -> str:
    if not edit.keys:
        return f"the whole file:\n{edit.value}"
    value = json.dumps(edit.value, ensure_ascii=False)
    key = ".".join(edit.keys)
    if edit.operation == "append":
        return f"an item of the list {key}: {value}"
    return f"{key} = {value}"
