"""The interfaces of a harness package's `hooks`, `settings` and `access` modules."""

from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from skillcull.core.models.skill import Skill, SkillLocation
from skillcull.plugin.agent_config.launch import LaunchConfig
from skillcull.plugin.agent_config.receipts import HiddenSkill, HideSwitch, SettingsEdit
from skillcull.plugin.agent_config.user_config import AccessRule, UserConfig
from skillcull.plugin.common.hook_event import HookEvent, HookPayload


class HooksAdapter(Protocol):
    """A harness's `hooks` module."""

    def parse_event(self, payload: HookPayload) -> HookEvent | None:
        """Normalise the hook's JSON `payload`. Return None for an event that needs no handling."""


class SettingsAdapter(Protocol):
    """A harness's `settings` module. It describes edits, and the installer applies them."""

    PROGRAM: str
    """The name of the agent's executable."""
    TAKE_OVER_NOTE: str
    """Printed by `install --take-over`."""
    HIDDEN_SKILLS_KEEP_COMMAND: bool
    """Whether the user's own command, such as `/name`, still loads an unlisted skill."""

    def get_config_directory(self) -> Path:
        """Return the agent's user-level configuration directory, which may not exist."""

    def has_plugin(self) -> bool:
        """Return whether skillcull is enabled through the agent's plugin marketplace."""

    def build_install_edits(self, launch: LaunchConfig) -> list[SettingsEdit]:
        """Return the edits that register the server and the hooks."""

    def list_server_tables(self, project: Path) -> list[tuple[str, ...]]:
        """Return `(file, *keys)` for each table in which MCP servers can be configured."""

    def build_take_over_edits(self) -> list[SettingsEdit]:
        """Return the edits that disable the native skill listing, or none if unsupported."""

    def get_hide_switch(self, skill: Skill, location: SkillLocation) -> HideSwitch:
        """Return the setting that hides the copy of `skill` at `location`."""

    def build_hide_edits(self, hidden: HiddenSkill, taken_over: bool) -> list[SettingsEdit]:
        """Return the edits that hide one skill. `taken_over` means the listing is disabled."""

    def find_problems(self) -> Iterator[str]:
        """Yield a message, with its fix, for each setting that prevents the hooks from running."""


class AccessAdapter(Protocol):
    """A harness's `access` module."""

    def load_access_rule(self, config: UserConfig, project: Path) -> AccessRule:
        """Return a function that gives each skill's access level in `project`."""
