"""Install into harnesses, synchronise their hide switches with the release, and uninstall."""

import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from shutil import which

from filelock import FileLock

from skillcull.core.config.home import Home
from skillcull.core.errors import SkillcullError
from skillcull.core.ledger.releases import publication
from skillcull.core.ledger.releases.lineage_tracker import track_lineages
from skillcull.core.models.hide_obstacle import describe_obstacles
from skillcull.core.operations.workspace import Workspace, open_workspace
from skillcull.core.releases.active_release import ActiveRelease
from skillcull.core.utils.files import PRIVATE_FILE_MODE, create_private_directory
from skillcull.core.utils.user_files import ReadOnlyFileError
from skillcull.plugin.agent_config.launch import LaunchConfig
from skillcull.plugin.agent_config.receipts import (
    InstallReceipt,
    SettingsEdit,
    load_receipt,
    mark_uninstalled,
    save_receipt,
)
from skillcull.plugin.agent_config.settings_file import SettingsFile, SettingsFileError
from skillcull.plugin.harnesses.hide_support import HideSupport
from skillcull.plugin.harnesses.registry import HARNESS_TITLES, load_settings_adapter
from skillcull.plugin.install.hidden_skills import find_listed_skills, list_hidden_skills

logger = logging.getLogger(__name__)

_EMPTY_RECEIPT = InstallReceipt(take_over=False, hidden=[], files={}, connected=False)


def detect_harnesses() -> list[str]:
    """Return the harnesses that have a configuration directory, or an executable on the PATH."""
    return [
        harness
        for harness in HARNESS_TITLES
        if (adapter := load_settings_adapter(harness)).get_config_directory().is_dir()
        or which(adapter.PROGRAM)
    ]


@dataclass
class InstallPlan:
    """Pending changes to one harness's settings files, held in memory."""

    home: Home
    harness: str
    files: list[SettingsFile]
    receipt: InstallReceipt | None
    """The receipt after the changes, or None for an uninstall."""

    @property
    def changed_files(self) -> list[SettingsFile]:
        return [file for file in self.files if file.added or file.removed]

    def apply_changes(self) -> None:
        old_receipt = load_receipt(self.home, self.harness) or _EMPTY_RECEIPT
        if self.changed_files:
            # If the save is interrupted, this receipt can revert both old and new edits.
            new_files = self.receipt.files if self.receipt else {}
            merged_files = new_files | {
                name: record.merge_with(new_files.get(name))
                for name, record in old_receipt.files.items()
            }
            save_receipt(self.home, self.harness, old_receipt._replace(files=merged_files))
            for file in self.changed_files:
                logger.debug("Saving %s: +%d -%d", file.path, len(file.added), len(file.removed))
                file.save()
        if self.receipt is None:
            mark_uninstalled(self.home, self.harness)
        is_empty = self.receipt == _EMPTY_RECEIPT
        save_receipt(self.home, self.harness, None if is_empty else self.receipt)


def plan_install(workspace: Workspace, harness: str, take_over: bool) -> InstallPlan:
    """Plan the edits that register the server and the hooks, and set the hide switches.

    Args:
        take_over: Also disable the native skill listing, if `harness` supports that.

    Raises:
        SettingsFileError: A settings file cannot be parsed or edited safely.
        ReadOnlyFileError: A file that would change is read-only.
    """
    adapter = load_settings_adapter(harness)
    edits = adapter.build_install_edits(LaunchConfig.from_environment(workspace.home, harness))
    take_over_edits = adapter.build_take_over_edits() if take_over else []
    return _build_plan(workspace, harness, edits + take_over_edits, bool(take_over_edits), True)


def plan_uninstall(home: Home, harness: str) -> InstallPlan:
    return InstallPlan(home, harness, _edit_files(load_receipt(home, harness), []), None)


def create_install_lock(home: Home) -> FileLock:
    """Return the lock to hold while planning and applying changes."""
    create_private_directory(home.installs)
    return FileLock(home.installs / "lock", timeout=30, mode=PRIVATE_FILE_MODE)


def enforce_release(workspace: Workspace) -> list[str]:
    """Set every harness's hide switches to match the release. Returns errors and warnings."""
    problems = []
    track_lineages(workspace.ledger, workspace.library)
    with create_install_lock(workspace.home):
        enforced = ActiveRelease(workspace.home).load_release()
        detected = detect_harnesses()
        for harness in HARNESS_TITLES:
            try:
                if harness in detected or load_receipt(workspace.home, harness):
                    _plan_hide_switches(workspace, harness).apply_changes()
            except (SkillcullError, OSError) as error:
                problems.append(str(error))
    if workspace.home.enforcement_marker.exists():
        with workspace.ledger.begin_write() as db:  # excludes a concurrent publication
            local_release = publication.load_current_release(db)
            if ActiveRelease(workspace.home).apply_team_release(local_release) == enforced:
                workspace.home.enforcement_marker.unlink(missing_ok=True)
    return problems + describe_listed_skills(workspace)


def enforce_pending_release(home: Home) -> None:
    """Enforce a release that came from a team, or whose command was interrupted."""
    with suppress(FileNotFoundError):
        project = Path(os.fsdecode(home.enforcement_marker.read_bytes())).absolute()
        with open_workspace(home, project) as workspace:
            enforce_release(workspace)


def describe_listed_skills(workspace: Workspace) -> list[str]:
    """Return warnings on the skills that the release hides but a harness still lists."""
    return describe_obstacles(find_listed_skills(workspace, detect_harnesses()), "still lists")


def _plan_hide_switches(workspace: Workspace, harness: str) -> InstallPlan:
    """Plan changes to the hide switches only. The harness need not be connected."""
    adapter = load_settings_adapter(harness)
    receipt = load_receipt(workspace.home, harness) or _EMPTY_RECEIPT
    hide_edits = [
        edit
        for entry in receipt.hidden
        for edit in adapter.build_hide_edits(entry, receipt.take_over)
    ]
    other_edits = [
        applied.edit
        for record in receipt.files.values()
        for applied in record.applied_edits
        if applied.edit not in hide_edits
    ]
    return _build_plan(workspace, harness, [], receipt.take_over, receipt.connected, other_edits)


def _build_plan(
    workspace: Workspace,
    harness: str,
    edits: list[SettingsEdit],
    take_over: bool,
    connected: bool,
    preserved: Sequence[SettingsEdit] = (),
) -> InstallPlan:
    receipt = load_receipt(workspace.home, harness)
    support = HideSupport(workspace.home, harness, assume_connected=connected)
    hidden = list_hidden_skills(workspace, harness, receipt.hidden if receipt else [], support)
    hide_edits = [
        edit
        for entry in hidden
        for edit in load_settings_adapter(harness).build_hide_edits(entry, take_over)
    ]
    files = _edit_files(receipt, edits + hide_edits, preserved)
    records = {str(file.path): file.record for file in files if file.record.applied_edits}
    new_receipt = InstallReceipt(take_over, hidden, records, connected)
    return InstallPlan(workspace.home, harness, files, new_receipt)


def _edit_files(
    receipt: InstallReceipt | None,
    edits: list[SettingsEdit],
    preserved: Sequence[SettingsEdit] = (),
) -> list[SettingsFile]:
    records = receipt.files if receipt else {}
    files = []
    for name in dict.fromkeys([*(edit.file for edit in edits), *records]):
        file = SettingsFile(name, records.get(name))
        try:
            file.reconcile_edits([edit for edit in edits if edit.file == name], preserved)
        except ValueError as error:
            raise SettingsFileError(f"{name} was not modified: {error}.") from None
        files.append(file)
    errors = []
    for file in files:  # check all before saving any, to avoid a partial install
        try:
            file.check_writable()
        except ReadOnlyFileError as error:
            errors.append(str(error))
    if errors:
        raise ReadOnlyFileError("\n".join(errors))
    return files
