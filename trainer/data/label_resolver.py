"""Resolve the skill names in labels, and report each label that is skipped."""

from collections import defaultdict
from collections.abc import Iterable, Set
from difflib import get_close_matches
from functools import cache
from pathlib import Path

from pydantic import ValidationError

from skillcull.core.errors import InvalidInputError, format_validation_error
from skillcull.core.library.skill_library import SkillLibrary
from skillcull.core.redaction.redactor import redact
from skillcull.core.utils.text import format_count, read_numbered_lines, to_single_line
from skillcull.trainer.data.labels import OracleLabel, normalize_task

_MAX_WARNINGS = 20


class LabelResolver:
    def __init__(self, library: SkillLibrary, usable_names: Set[str]) -> None:
        """`usable_names` are the skills that may be an oracle."""
        self._get_skill = cache(library.get)
        self._usable_names = usable_names
        self._locations_by_problem: dict[str, list[str]] = defaultdict(list)
        self._unknown_names: dict[str, str] = {}

    def read_file(self, path: Path) -> list[OracleLabel]:
        """Read JSON Lines of labels. Raises `InvalidInputError` on the first invalid line."""
        labels_by_task: dict[str, OracleLabel] = {}
        for line_number, line in read_numbered_lines(path):
            location = f"{path}, line {line_number}"
            try:
                parsed = OracleLabel.model_validate_json(line)
            except ValidationError as error:
                raise InvalidInputError(f"{location}: {format_validation_error(error)}") from None
            for key in parsed.model_extra or ():
                self._locations_by_problem[f"the key {key!r} is not used."].append(location)
            parsed.task = redact(parsed.task)
            if label := self._resolve_label(parsed, location):
                first = labels_by_task.setdefault(normalize_task(label.task), label)
                if first.oracles != label.oracles:
                    problem = "skipped, because an earlier line gives that task another oracle."
                    self._locations_by_problem[problem].append(location)
        return list(labels_by_task.values())

    def resolve_logged(self, labels: Iterable[OracleLabel]) -> list[OracleLabel]:
        return [
            resolved
            for label in labels
            if (resolved := self._resolve_label(label, "A logged task"))
        ]

    def list_warnings(self) -> list[str]:
        warnings = []
        for problem, locations in list(self._locations_by_problem.items())[:_MAX_WARNINGS]:
            others = f" and {len(locations) - 1:,} more" if locations[1:] else ""
            name = self._unknown_names.get(problem, "")
            nearest = get_close_matches(name.lower(), self._usable_names, n=1) if name else []
            hint = f" Did you mean {nearest[0]}?" if nearest else ""
            warnings.append(to_single_line(f"{locations[0]}{others}: {problem}{hint}"))
        if omitted_count := len(self._locations_by_problem) - len(warnings):
            warnings.append(f"Not shown: {format_count(omitted_count, 'more such problem')}.")
        return warnings

    def _resolve_label(self, label: OracleLabel, location: str) -> OracleLabel | None:
        """Return the label with canonical skill names, or None if it has no usable oracle."""
        oracles, misleading = (
            list(
                dict.fromkeys(
                    resolved for name in names if (resolved := self._resolve_name(name, location))
                )
            )
            for names in (label.oracles, label.misleading)
        )
        if oracles and oracles[0] not in self._usable_names:
            problem = (
                f"skipped, because {oracles[0]} is retired, blocked, harmful or never offered."
            )
            self._locations_by_problem[problem].append(location)
            return None
        if label.oracles and not oracles:
            return None
        return label.model_copy(update={"oracles": oracles, "misleading": misleading})

    def _resolve_name(self, name: str, location: str) -> str | None:
        if skill := self._get_skill(name):
            return skill.name
        problem = f"{name!r} is skipped, because no installed skill has that name."
        self._locations_by_problem[problem].append(location)
        self._unknown_names[problem] = name
        return None
