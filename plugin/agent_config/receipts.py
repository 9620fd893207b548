"""Record the edits applied to each harness's settings, so that they can be reverted.

Hooks read receipts, so they use plain JSON. The tuples are stored as arrays: field order is fixed.
"""

import json
from pathlib import Path
from typing import Any, Literal, NamedTuple

from skillcull.core.config.home import Home
from skillcull.core.utils.files import write_atomically

SettingKeys = tuple[str, ...]

_UNINSTALLED_SUFFIX = ".uninstalled"


class SettingsEdit(NamedTuple):
    """A required value in a settings file. If `keys` is empty, `value` is the whole file."""

    file: str
    keys: SettingKeys
    value: Any
    operation: Literal["set", "append", "default"] = "set"
    """`default` sets a key only if it is missing."""


class AppliedEdit(NamedTuple):
    """An edit that was applied, with the data needed to revert it."""

    edit: SettingsEdit
    previous_source: str | None = None
    """The source text of the replaced value."""


class FileReceipt(NamedTuple):
    applied_edits: list[AppliedEdit]
    created_keys: list[SettingKeys]
    """The containers that the edits created. An empty tuple means the file itself."""
    expanded_keys: list[SettingKeys]
    """The shorthand rules that were expanded from `action` to `{"*": action}`."""

    def merge_with(self, other: "FileReceipt | None") -> "FileReceipt":
        applied, created, expanded = other or ([], [], [])
        return FileReceipt(
            self.applied_edits + [edit for edit in applied if edit not in self.applied_edits],
            list(dict.fromkeys(self.created_keys + created)),
            list(dict.fromkeys(self.expanded_keys + expanded)),
        )


class HideSwitch(NamedTuple):
    """The harness setting that hides one skill."""

    key: str
    unlisted: bool = True
    """False if the harness can refuse to load the skill, but still lists it."""


class HiddenSkill(NamedTuple):
    origin: str
    version: str
    name: str
    key: str
    unlisted: bool
    user_may_invoke: bool


class InstallReceipt(NamedTuple):
    take_over: bool
    hidden: list[HiddenSkill]
    files: dict[str, FileReceipt]
    connected: bool = True
    """False if a release has set hide switches, but `install` has not added the server."""


def load_receipt(home: Home, harness: str) -> InstallReceipt | None:
    path = _get_path(home, harness)
    if not path.is_file():
        return None
    take_over, hidden, files, *optional_fields = json.loads(path.read_bytes())
    records = {
        file: FileReceipt(
            [
                AppliedEdit(SettingsEdit(file, tuple(keys), *rest), source)
                for (_, keys, *rest), source in applied
            ],
            [tuple(keys) for keys in created],
            [tuple(keys) for keys in expanded],
        )
        for file, (applied, created, expanded) in files.items()
    }
    return InstallReceipt(
        take_over, [HiddenSkill(*entry) for entry in hidden], records, *optional_fields
    )


def save_receipt(home: Home, harness: str, receipt: InstallReceipt | None) -> None:
    """Save `receipt`, or delete the stored one if it is None."""
    if receipt is None:
        _get_path(home, harness).unlink(missing_ok=True)
    else:
        # A server that is still running from before an upgrade expects three fields.
        fields = receipt[:3] if receipt.connected else receipt
        write_atomically(_get_path(home, harness), json.dumps(fields).encode())


def was_uninstalled(home: Home, harness: str) -> bool:
    """Return whether the user ran `uninstall`, after which releases do not edit its settings."""
    return _get_path(home, harness).with_suffix(_UNINSTALLED_SUFFIX).exists()


def mark_uninstalled(home: Home, harness: str) -> None:
    write_atomically(_get_path(home, harness).with_suffix(_UNINSTALLED_SUFFIX), b"")


def _get_path(home: Home, harness: str) -> Path:
    return home.installs / f"{harness}.json"
