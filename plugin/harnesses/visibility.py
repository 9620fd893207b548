"""Determine which skills a harness still lists natively."""

from typing import TYPE_CHECKING

from skillcull.core.config.home import Home
from skillcull.core.config.membership import TEAM_ORIGIN_PREFIX
from skillcull.plugin.agent_config.receipts import load_receipt
from skillcull.plugin.harnesses import registry

if TYPE_CHECKING:
    from skillcull.core.models.skill import Skill


def is_connected(home: Home, harness: str) -> bool:
    """Return whether `harness` has skillcull's server and hooks, by `install` or as a plugin."""
    receipt = load_receipt(home, harness)
    return (
        bool(receipt and receipt.connected) or registry.load_settings_adapter(harness).has_plugin()
    )


class NativeVisibility:
    def __init__(self, home: Home, harness: str | None) -> None:
        self._harness = harness if harness in registry.HARNESS_TITLES else None
        receipt = load_receipt(home, self._harness) if self._harness else None
        self._is_taken_over = bool(receipt and receipt.take_over)
        self._is_team_member = home.membership.exists()
        hidden = receipt.hidden if receipt else []
        self._unlisted_keys = {entry.key for entry in hidden if entry.unlisted}

    @property
    def has_unlisted_skills(self) -> bool:
        return self._is_taken_over or self._is_team_member or bool(self._unlisted_keys)

    def is_listed_natively(self, skill: "Skill") -> bool:
        """Return whether the model sees `skill` even if a slate withholds it."""
        if self._is_taken_over or not self._harness:
            return False
        get_switch = registry.load_settings_adapter(self._harness).get_hide_switch
        keys = {get_switch(skill, location).key for location in skill.get_locations(self._harness)}
        return not keys <= self._unlisted_keys

    def should_offer(self, skill: "Skill") -> bool:
        """Return whether the prompt hook is responsible for offering `skill`.

        This includes a skill that was hidden only because it shares another's hide switch.
        """
        if self._is_taken_over:
            return True
        if skill.get_locations(self._harness):
            return not self.is_listed_natively(skill)
        return skill.origin.startswith(TEAM_ORIGIN_PREFIX)
