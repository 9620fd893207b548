"""The user's `settings.toml`, and the `.skillcull.toml` that a repository may suggest."""

import tomllib
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from skillcull.core.config.home import Home
from skillcull.core.errors import ConfigurationError, format_validation_error
from skillcull.core.models.enums import PolicyName
from skillcull.core.utils.text import normalize_pasted_text, read_text

PROJECT_SETTINGS_FILENAME = ".skillcull.toml"
MAX_SETTINGS_BYTES = 2**20

Proportion = Annotated[float, Field(ge=0, le=1)]


class SettingsSection(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False)


class VerifierSettings(SettingsSection):
    verify: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    """A shell command, run in the project. Exit code 0 means that the episode passed."""
    timeout: float = Field(default=600, gt=0)
    """The timeout in seconds. An episode whose command times out has no outcome."""


class ContractSettings(SettingsSection):
    programs: list[str] = []
    """Additional programs that contracts may run with `--version`."""
    permissions: dict[Literal["network", "shell", "write"], bool] = {}
    """The permissions that your agents have."""
    resources: dict[str, str] = {}
    """The state of each resource."""


class FitnessSettings(SettingsSection):
    """SkillForge's thresholds, for the `fitness` policy."""

    pre_retire_below: Proportion = 0.3
    """With `--pre-retire`, retire a seed skill whose fitness is lower."""
    retire_below: Proportion = 0.4
    """Retire a skill whose fitness is lower."""
    demote_below: Proportion = 0.6
    """Demote a stable skill whose fitness is lower."""
    stabilise_from: Proportion = 0.7
    """Mark a skill as stable at this fitness or higher."""
    moving_average: bool = False
    """Compute fitness from the latest uses, not from all."""


class LifecycleSettings(SettingsSection):
    policy: PolicyName = "lift"
    """`lift` compares success with and without a skill. `fitness` is SkillForge's own rule."""
    retirements_per_cycle: int = Field(default=3, ge=0)
    """The maximum number of retirements in a cycle. Under `lift`, a report has all that hurt."""
    rewrites_per_cycle: int = Field(default=5, ge=0)
    """The maximum number of rewrites that one report proposes."""
    tests_per_cycle: int = Field(default=5, ge=0)
    """The maximum number of live tests that one report proposes."""
    unlist_after_conversations: int = Field(default=20, ge=1)
    """Propose `unlist` for a skill that was listed and unread in this many conversations."""
    unlist_after_days: float = Field(default=14, gt=0)
    """The minimum number of days that those conversations must span."""
    max_skills: int | None = Field(default=None, ge=1)
    """Above this skill count, propose retiring the weakest skills of the largest task types."""
    holdout: float = Field(default=0, ge=0, le=0.5)
    """The proportion of conversations from which every unpinned skill is withheld."""
    auto_apply: list[
        Literal["promote", "stabilise", "demote", "retire", "narrow", "test", "unlist"]
    ] = []
    """The actions that `skillcull cycle` applies without asking. `test` starts live tests."""
    fitness: FitnessSettings = FitnessSettings()


class SearchSettings(SettingsSection):
    meaning: bool = True
    """Also search by embedding, with a 23 MB model that is downloaded once from Hugging Face."""
    model_folder: str | None = None
    """A directory with a copy of that model, for a machine that cannot download it."""


class SelectorSettings(SettingsSection):
    url: str | None = None
    """An OpenAI-compatible endpoint that serves the released selector under its name."""
    seconds: float = Field(default=1, gt=0, le=30)
    """The timeout of a `find_skills` request to that endpoint, in seconds."""


class LedgerSettings(SettingsSection):
    url: str | None = None
    """A PostgreSQL database to use instead of `ledger.db`."""


class PrivacySettings(SettingsSection):
    task_text: bool = True
    """Store prompts, outcomes' notes and imported episodes' unknown fields."""
    import_transcripts: bool | None = None
    """Whether commands import your agents' new transcripts first. If unset, `report` asks."""
    retention_days: float | None = Field(default=None, ge=1)
    """Delete episodes once they are this old."""


class ServerSettings(SettingsSection):
    hosts: list[str] = []
    """The host names that `serve --http` accepts, besides loopback."""
    requests_per_second: int = Field(default=300, ge=1)
    """The rate limit per token and replica. The burst limit is ten times this."""


class Settings(SettingsSection):
    ledger: LedgerSettings = LedgerSettings()
    privacy: PrivacySettings = PrivacySettings()
    server: ServerSettings = ServerSettings()
    search: SearchSettings = SearchSettings()
    selector: SelectorSettings = SelectorSettings()
    lifecycle: LifecycleSettings = LifecycleSettings()
    owners: dict[str, str] = {}
    """Owners by skill name, with `*` as a wildcard. Overrides `owner` in the frontmatter."""
    contracts: ContractSettings = ContractSettings()
    projects: dict[str, VerifierSettings] = {}
    """Verify commands, by project directory."""


_Model = TypeVar("_Model", bound=SettingsSection)


def load_settings(home: Home) -> Settings:
    """Return the defaults if there is no file. Raises `ConfigurationError` if it is invalid."""
    return read_settings_file(home.settings, Settings) or Settings()


def load_suggested_verifier(project: Path) -> VerifierSettings | None:
    """Load the repository's verify command. It is untrusted, so never run it directly."""
    return read_settings_file(project / PROJECT_SETTINGS_FILENAME, VerifierSettings)


def save_verifier(home: Home, project: Path, verifier: VerifierSettings | None) -> None:
    table = verifier and verifier.model_dump(exclude_defaults=True)
    save_setting(home, "projects", str(project), table)


def save_setting(home: Home, section: str, key: str, value: object) -> None:
    """Set `section.key`, or remove it if `value` is None. Comments and other settings are kept."""
    import tomlkit

    from skillcull.core.utils.user_files import write_user_file

    load_settings(home)  # refuse to edit an invalid file
    document = tomlkit.parse(_read_toml_text(home.settings) if home.settings.exists() else "")
    table = document.setdefault(section, tomlkit.table(is_super_table=section == "projects"))
    table.pop(key, None)
    if value is not None:
        table[key] = value
    write_user_file(home.settings, document.as_string().encode())


def read_settings_file(path: Path, model: type[_Model]) -> _Model | None:
    """Return None if `path` does not exist. Raises `ConfigurationError` if it is invalid."""
    if not path.is_file():
        return None
    try:
        return model.model_validate(tomllib.loads(_read_toml_text(path)))
    except ValidationError as error:
        raise ConfigurationError(f"{path}: {format_validation_error(error)}") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ConfigurationError(f"{path}: {error}") from None


def _read_toml_text(path: Path) -> str:
    return normalize_pasted_text(read_text(path, MAX_SETTINGS_BYTES))
