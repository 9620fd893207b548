"""Load each skill's contract, and evaluate it in the agent's environment."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from skillcull.contracts import declarations
from skillcull.contracts.checker import RequirementChecker
from skillcull.contracts.probes.probe import EnvironmentProbe
from skillcull.contracts.requirement import ContractDiagnostic
from skillcull.core.config.home import Home
from skillcull.core.library.skill_library import SkillLibrary
from skillcull.core.models.skill import CODEX_SETTINGS_PATH, Skill
from skillcull.core.releases.slate import ContractCheck
from skillcull.core.utils.cache import get_disk_cached, get_file_stamp
from skillcull.core.utils.text import decode_text, to_single_line

_CONTRACT_FILE_NAMES = ("contract.yaml", "contract.yml")

_LoadedContract = tuple[list[Any], ContractDiagnostic | None]


def get_override_path(home: Home, skill: Skill) -> Path:
    """Return the path of the user's own contract for `skill`, which need not exist."""
    return home.contracts / f"{quote(skill.name, safe=' @()')}.yaml"


class ContractEvaluator:
    """Evaluate contracts, caching each skill version's parsed requirements.

    `harness` selects which frontmatter declarations apply. None applies them all.
    """

    def __init__(
        self, library: SkillLibrary, probe: EnvironmentProbe, harness: str | None = None
    ) -> None:
        self._harness = harness
        self._library = library
        self._probe = probe
        self._override_paths: dict[str, Path] = {}
        self._contracts: dict[tuple[str, object], _LoadedContract] = {}

    def evaluate_skill(self, skill: Skill, task: str = "") -> ContractCheck | None:
        """Return None if `skill` has no requirements. An invalid contract gives `unknown`."""
        requirements, diagnostic = self._load_contract(skill)
        if diagnostic:
            return ContractCheck("unknown", to_single_line(f"its contract is broken: {diagnostic}"))
        if not requirements:
            return None
        checker = RequirementChecker(self._probe, skill.directory, task)
        try:
            status, reason = checker.check_all(requirements)
        except Exception as error:  # one skill's requirement must not fail the whole search
            status, reason = "unknown", f"its contract could not be checked: {error}"
        return ContractCheck(status, to_single_line(reason))

    def find_missing_programs(self, skill: Skill) -> dict[str, str]:
        """Return the optional programs that are not known to be present, with their installers."""
        checker = RequirementChecker(self._probe, skill.directory, "")
        return {
            to_single_line(" or ".join(subject)): to_single_line(detail)
            for kind, subject, detail in self._load_contract(skill)[0]
            if kind == "optional_bins"
            and checker.check_all([(kind, subject, "")]).status != "holds"
        }

    def get_diagnostic(self, skill: Skill) -> ContractDiagnostic | None:
        """Return the error in the skill's contract file, if it is invalid."""
        return self._load_contract(skill)[1]

    def has_contract(self, skill: Skill) -> bool:
        """Return whether `skill` has a contract file or an override. Declarations do not count."""
        return (
            bool(find_contract_file(skill)) or get_override_path(self._probe.home, skill).exists()
        )

    def _load_contract(self, skill: Skill) -> _LoadedContract:
        override = self._override_paths.get(skill.name) or get_override_path(
            self._probe.home, skill
        )
        self._override_paths[skill.name] = override
        key = (skill.version, get_file_stamp(override))
        if key not in self._contracts:
            # An override replaces the skill's contract file and its declarations.
            self._contracts[key] = (
                self._parse_file(override, key, override.read_bytes)
                if key[1]
                else self._load_skill_contract(skill)
            )
        return self._contracts[key]

    def _load_skill_contract(self, skill: Skill) -> _LoadedContract:
        requirements: list[Any] = list(
            declarations.parse_frontmatter_requirements(skill.frontmatter, self._harness)
        )
        if CODEX_SETTINGS_PATH in skill.files:
            key = (CODEX_SETTINGS_PATH, skill.files[CODEX_SETTINGS_PATH])
            requirements += get_disk_cached(
                self._probe.home.cache, key, lambda: self._load_codex_requirements(skill)
            )
        if name := find_contract_file(skill):
            read_bytes = partial(self._library.read_file, skill, name)
            file_requirements, diagnostic = self._parse_file(
                Path(skill.directory, name), skill.files[name], read_bytes
            )
            return requirements + file_requirements, diagnostic
        return requirements, None

    def _load_codex_requirements(self, skill: Skill) -> list[Any]:
        from skillcull.core.utils.frontmatter import parse_frontmatter

        text = decode_text(self._library.read_file(skill, CODEX_SETTINGS_PATH))
        return list(declarations.parse_codex_requirements(parse_frontmatter(text)))

    def _parse_file(
        self, path: Path, content_key: object, read_bytes: Callable[[], bytes]
    ) -> _LoadedContract:
        def parse_uncached() -> _LoadedContract:
            from skillcull.contracts.parser import ContractError, parse_contract

            try:
                contract = parse_contract(decode_text(read_bytes()), str(path))
            except ContractError as error:
                return [], error.diagnostic
            return list(contract.iter_requirements()), None

        try:
            requirements, diagnostic = get_disk_cached(
                self._probe.home.cache, (str(path), content_key), parse_uncached
            )
        except OSError as error:
            return [], ContractDiagnostic(str(path), 1, "", f"cannot be read: {error.strerror}")
        return requirements, diagnostic and ContractDiagnostic(*diagnostic)


def find_contract_file(skill: Skill) -> str | None:
    return next((name for name in skill.files if name.lower() in _CONTRACT_FILE_NAMES), None)
