"""A disk cache of the settings, since importing pydantic would double a hook's run time."""

from typing import Any

from skillcull.core.config.home import Home
from skillcull.core.errors import SkillcullError
from skillcull.core.utils.cache import get_disk_cached, get_file_stamp


def load_cached_settings(home: Home, section: str) -> Any:
    """Return `section` as a dict, or its defaults if the file is invalid (`doctor` reports it)."""

    def load_section() -> Any:
        from skillcull.core.config.settings import Settings, load_settings

        try:
            settings = load_settings(home)
        except (SkillcullError, OSError):
            settings = Settings()
        return settings.model_dump(include={section})[section]

    return get_disk_cached(
        home.cache, ("settings", section, get_file_stamp(home.settings)), load_section
    )
