"""List the supported harnesses, and load their modules by name.

To add a harness, create its package and add it to `HARNESS_TITLES`. The package's `hooks`,
`settings` and `access` modules implement `protocols`, and `transcript` parses its history. Each is
imported separately, so that a hook loads only what it uses.
"""

from importlib import import_module
from typing import TYPE_CHECKING, cast

from skillcull.core.models.harnesses import HARNESS_TITLES as HARNESS_TITLES

if TYPE_CHECKING:
    from skillcull.plugin.harnesses.protocols import AccessAdapter, HooksAdapter, SettingsAdapter


def get_package_name(harness: str) -> str:
    return f"{__package__}.{harness.replace('-', '_')}"


def load_hooks_adapter(harness: str) -> "HooksAdapter":
    return cast("HooksAdapter", import_module(f"{get_package_name(harness)}.hooks"))


def load_settings_adapter(harness: str) -> "SettingsAdapter":
    return cast("SettingsAdapter", import_module(f"{get_package_name(harness)}.settings"))


def load_access_adapter(harness: str) -> "AccessAdapter":
    return cast("AccessAdapter", import_module(f"{get_package_name(harness)}.access"))
