"""The extra skill directories in OpenCode's `skills.paths` setting."""

import os
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from skillcull.core.config.harness_paths import get_table, list_opencode_config_files


def find_opencode_skill_paths(project: Path) -> list[Path]:
    """Return the absolute paths from the configuration with the highest precedence that has any."""
    texts = []
    for file in list_opencode_config_files(project):
        with suppress(OSError, ValueError):
            texts.append(file.read_text("utf-8-sig"))
    texts.append(os.environ.get("OPENCODE_CONFIG_CONTENT", ""))
    # Hooks call this, and the parser is slow, so skip the files that cannot have the setting.
    settings = (_parse_paths(text) for text in reversed(texts) if '"paths"' in text)
    paths = next((paths for paths in settings if paths is not None), [])
    return [Path(os.path.abspath(project / os.path.expanduser(path))) for path in paths]


@lru_cache(maxsize=16)
def _parse_paths(text: str) -> list[str] | None:
    import json5

    try:
        paths = get_table(json5.loads(text), "skills").get("paths")
    except (ValueError, RecursionError):
        return None
    if not isinstance(paths, list):
        return None
    return [path for path in paths if isinstance(path, str) and path and "\0" not in path]
