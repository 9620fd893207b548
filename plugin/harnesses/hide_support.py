"""Determine whether a harness can hide a skill without making an available one unreachable."""

import shlex
from collections.abc import Iterable

from skillcull.core.config.home import Home
from skillcull.core.models.hide_obstacle import HideObstacle
from skillcull.core.models.skill import Skill
from skillcull.plugin.agent_config.receipts import was_uninstalled
from skillcull.plugin.harnesses.registry import HARNESS_TITLES, load_settings_adapter
from skillcull.plugin.harnesses.visibility import is_connected


class HideSupport:
    def __init__(self, home: Home, harness: str, assume_connected: bool = False) -> None:
        """`assume_connected` is for planning the installation itself."""
        self._harness = harness
        self._adapter = load_settings_adapter(harness)
        self.is_connected = assume_connected or is_connected(home, harness)
        self.may_edit_settings = self.is_connected or not was_uninstalled(home, harness)

    def find_obstacle(
        self, skill: Skill, *, must_stay_reachable: bool, needs_hook: bool = False
    ) -> HideObstacle | None:
        """Return why the harness keeps listing `skill`, or None if its switch hides it.

        Args:
            must_stay_reachable: The skill is neither retired nor blocked.
            needs_hook: The prompt hook must offer the skill, as during a live test.
        """
        title = HARNESS_TITLES[self._harness]
        for location in skill.get_locations(self._harness):
            if not self._adapter.get_hide_switch(skill, location).unlisted:
                cause = "it has no switch to hide it"
                if location.plugin:
                    plugin = shlex.quote(location.plugin_id or location.plugin)
                    command = f"{self._adapter.PROGRAM} plugin disable {plugin}"
                    cause = f"it can only hide the whole plugin, with `{command}`"
                return HideObstacle(title, cause)
        if self.allows_switch(must_stay_reachable=must_stay_reachable, needs_hook=needs_hook):
            return None
        cause = f"run `skillcull install {self._harness}`"
        if self.may_edit_settings and not needs_hook:
            cause += ", without which it could not reach an unlisted skill"
        return HideObstacle(
            title, cause, needs_install=True, allows_retirement=self.may_edit_settings
        )

    def allows_switch(self, *, must_stay_reachable: bool, needs_hook: bool) -> bool:
        """Return whether a hide switch may be set. The arguments are those of `find_obstacle`."""
        needs_server = must_stay_reachable and not self._adapter.HIDDEN_SKILLS_KEEP_COMMAND
        return self.is_connected or (self.may_edit_settings and not (needs_hook or needs_server))


def find_unlist_obstacles(
    home: Home, harness: str, skills: Iterable[Skill]
) -> dict[str, HideObstacle]:
    """Return, by name, the obstacle of each of `skills` that `unlist` would leave listed."""
    support = HideSupport(home, harness)
    return {
        skill.name: obstacle
        for skill in skills
        if (obstacle := support.find_obstacle(skill, must_stay_reachable=True))
    }
