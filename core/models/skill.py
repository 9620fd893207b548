"""The model of one installed skill."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

CODEX_SETTINGS_PATH = "agents/openai.yaml"

_JSON_KEYS = {"directory": "folder", "locations": "places"}
"""The stored key of each field whose name differs. Indexes and rewrite records hold these keys."""


def is_user_only(frontmatter: dict[str, Any]) -> bool:
    flag = str(frontmatter.get("disable-model-invocation")).strip().lower()
    return flag in ("true", "yes", "on", "1")


def allows_implicit_invocation(codex_settings: dict[str, Any]) -> bool:
    """`codex_settings` is the parsed file at `CODEX_SETTINGS_PATH`."""
    match codex_settings:
        case {"policy": {"allow_implicit_invocation": str(allowed)}}:
            return allowed.lower() not in ("false", "no", "off", "0")
    return True


class SkillLocation(NamedTuple):
    """One path at which a skill is installed. It is stored as a list, so field order is fixed."""

    path: str
    plugin: str | None = None
    harnesses: Sequence[str] = ()
    """The harnesses that list the skill at `path` natively."""
    plugin_root: str | None = None
    """The directory of the enclosing plugin. Set without `plugin` where the harnesses know no
    such plugin and find the skill only because they search recursively."""
    plugin_id: str | None = None
    codex_prefix: str | None = None
    """Codex prefixes any skill below a plugin manifest, even if that plugin is not installed."""

    @property
    def directory_name(self) -> str:
        if self.plugin and self.path == self.plugin_root:  # that directory is named by version
            return self.plugin
        return os.path.basename(self.path)


@dataclass(frozen=True)
class Skill:
    name: str
    """Unique in its library: `declared_name`, with a suffix after a name conflict."""
    declared_name: str
    description: str
    version: str
    """A hash of `declared_name` and `files`."""
    directory: str
    origin: str
    """Identifies the skill across edits: its directory, or its path within a plugin."""
    entry: str
    """The name of `SKILL.md`, in the letter case that it has on disk."""
    files: dict[str, str]
    """The SHA-256 of each file, by its path relative to `directory`."""
    frontmatter: dict[str, Any]
    model_invocable: bool = True
    locations: list[SkillLocation] = field(default_factory=list)
    encoding: str | None = None
    """The encoding of `entry`, if known. It saves a server the 33 MB of the encoding detector."""
    body_signature: str = ""
    """A serialized `BodySignature`, by which a block follows the skill's content."""

    @property
    def bundled_files(self) -> list[str]:
        return [path for path in self.files if path != self.entry]

    @property
    def aliases(self) -> set[str]:
        """The declared name, directory names, paths and `PLUGIN:NAME` forms of the skill."""
        names = {self.declared_name, *(location.directory_name for location in self.locations)}
        prefixes = {location.plugin or location.codex_prefix for location in self.locations}
        paths = {self.directory, *(location.path for location in self.locations)}
        prefixed_names = {f"{prefix}:{name}" for prefix in prefixes if prefix for name in names}
        return names | paths | prefixed_names

    def get_locations(self, harness: str | None) -> list[SkillLocation]:
        """Return the locations at which `harness` finds this skill natively."""
        return [location for location in self.locations if harness in location.harnesses]

    def to_json(self) -> str:
        return json.dumps({_JSON_KEYS.get(name, name): value for name, value in vars(self).items()})

    @classmethod
    def from_json(cls, text: str) -> "Skill":
        fields = json.loads(text)
        for name, key in _JSON_KEYS.items():
            fields[name] = fields.pop(key)
        fields["locations"] = [SkillLocation(*values) for values in fields["locations"]]
        return cls(**fields)
