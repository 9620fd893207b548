"""Classify a skill by the directories around it: its plugin, its collection, or test data."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from skillcull.core.library.discovery.plugins import MANIFEST_DIRECTORIES
from skillcull.core.models.skill import Skill

_PLUGIN_MANIFESTS = (
    *(f"{directory}/plugin.json" for directory in MANIFEST_DIRECTORIES),
    *("plugin.json", "gemini-extension.json"),
)
# skill-creator writes `iteration-N` and `skill-snapshot` while it evaluates a skill.
_TEST_DATA = re.compile(
    r"(?:^|/)(?:(?:[\w-]*[_-])?fixtures?_*/|test[_-]?data/|iteration-\d+/|skill-snapshot"
    r"|(?<!skills/)_*(?:tests?|evals?)_*/)"
)
_TEMPLATE = re.compile(r"(?:^|/)(?:_|skill[_-])?templates?(?:/|$)|(?:^|/)_?template[_-]skill$")
_TEST_FILE = re.compile(
    r"\b(?:fixtures?|flawed|vulnerable|insecure)(?:\b|_)(?!.*\.md$)|(?:^|/)test[_-][^/]*(?<!\.md)$|[._](?:test|spec)\.\w+$"
)
_DOCUMENTATION_FILE = re.compile(
    r"(?:^|/)(?:references?|docs?|examples?|samples?)/|\.(?:mdx?|rst|example|sample|template)$"
    r"|openapi|swagger"
)
_ARCHIVE = re.compile(r"_?(?:archived?|deprecated)")
_RESOURCE_DIRECTORIES = {"assets", "examples", "references", "resources", "templates"}


def is_test_file(path: str) -> bool:
    """Return whether `path`, relative to its skill, is a test or its data."""
    return bool(_TEST_DATA.search(path) or _TEST_FILE.search(path))


def is_documentation_file(path: str) -> bool:
    """Return whether `path`, relative to its skill, is prose, an example or an API reference."""
    return bool(_DOCUMENTATION_FILE.search(path))


class LibraryLayout:
    """`roots` are the directories that were searched for `skills`."""

    def __init__(self, skills: Sequence[Skill], roots: Iterable[Path]) -> None:
        self._skills = skills
        self._roots = {Path(os.path.realpath(root)) for root in roots}
        self._skill_directories = {skill.directory for skill in skills}
        self._collections: dict[str, str] = {}

    @cached_property
    def skills_by_file(self) -> dict[str, list[Skill]]:
        """The skills that bundle each relative path."""
        skills_by_file = defaultdict(list)
        for skill in self._skills:
            for path in skill.files:
                skills_by_file[path].append(skill)
        return skills_by_file

    def is_sample(self, directory: Path) -> bool:
        """Return whether `directory` holds a fixture, a template or another skill's resource."""
        if directory in self._roots:
            return False
        for ancestor in directory.parents:
            is_in_skill = str(ancestor) in self._skill_directories
            if is_in_skill or ancestor in self._roots:
                parts = directory.parts[len(ancestor.parts) :]
                path = "/".join(parts)
                is_in_skills = directory.parent.name == "skills"
                is_template = _TEMPLATE.search(os.path.dirname(path) if is_in_skills else path)
                is_resource = is_in_skill and parts[0] in _RESOURCE_DIRECTORIES
                if is_template or is_resource or _TEST_DATA.search(path):
                    return True
            if ancestor in self._roots:
                break
        return False

    def is_document(self, skill: Skill) -> bool:
        """Return whether `skill` is only a page named `skill.md`, outside any skills directory."""
        directory = Path(skill.directory)
        is_expected = directory.parent.name == "skills" or self._roots & {
            directory,
            directory.parent,
        }
        return (
            skill.entry != "SKILL.md" and "description" not in skill.frontmatter and not is_expected
        )

    def may_belong_to_skill(self, path: Path) -> bool:
        """Return whether `path` is in a skill, or where the directory of a skill is expected."""
        is_skill = path.parent.name == "skills" or (path.parent in self._roots and not path.suffix)
        is_in_skill = not self._skill_directories.isdisjoint(map(str, path.parents))
        return is_skill or is_in_skill or path.name.lower() == "skill.md"

    def find_plugin_root(self, skill: Skill) -> Path | None:
        for location in skill.locations:
            if location.plugin_root:
                return Path(os.path.realpath(location.plugin_root))
        directory = Path(skill.directory)
        return next(filter(_is_plugin_root, (directory, *directory.parents)), None)

    def get_collection(self, path: str) -> str:
        """Return the directory whose skills are installed together with the one at `path`.

        That is a plugin, a `skills` directory or an archive. A skill that is nested in another
        is read by path, so it is alone. Other roots are served together, as "".
        """
        parents = map(str, Path(path).parents)
        is_alone = _is_plugin_root(path) or not self._skill_directories.isdisjoint(parents)
        return path if is_alone else self._find_collection(os.path.dirname(path))

    def _find_collection(self, directory: str) -> str:
        if directory not in self._collections:
            parent, name = os.path.split(directory)
            is_separate = Path(directory) not in self._roots or Path(parent).name.startswith(".")
            is_collection = (name == "skills" and is_separate) or bool(_ARCHIVE.fullmatch(name))
            if is_collection or _is_plugin_root(directory):
                self._collections[directory] = directory
            else:
                self._collections[directory] = self._find_collection(parent) if name else ""
        return self._collections[directory]


def _is_plugin_root(directory: Path | str) -> bool:
    return any(os.path.isfile(f"{directory}/{manifest}") for manifest in _PLUGIN_MANIFESTS)
