"""Open the skill library and the ledger together, and synchronise them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from skillcull.core.config.home import Home
from skillcull.core.config.membership import TEAM_ORIGIN_PREFIX
from skillcull.core.errors import NotFoundError
from skillcull.core.ledger.database import Ledger
from skillcull.core.ledger.episodes.erasure import delete_expired_episodes
from skillcull.core.ledger.ingest import pending
from skillcull.core.ledger.releases.lineage_tracker import track_lineages
from skillcull.core.ledger.releases.publication import update_release_file
from skillcull.core.ledger.releases.versions import record_versions
from skillcull.core.library.skill_library import SkillLibrary
from skillcull.core.models.skill import Skill
from skillcull.core.operations.skill_files import sync_skill_files
from skillcull.core.releases.active_release import ActiveRelease


@dataclass(frozen=True)
class Workspace:
    home: Home
    library: SkillLibrary
    ledger: Ledger

    def get_skill(self, name: str) -> Skill:
        """Return the installed skill, or raise `NotFoundError` with similar names."""
        if skill := self.library.get(name):
            return skill
        for status in ActiveRelease(self.home).load_release().statuses:
            if status.name == name and (status.origin or "").startswith(TEAM_ORIGIN_PREFIX):
                raise NotFoundError(f"Your team's {name} is {status}; see `skillcull team`.")
        similar_names = list(
            dict.fromkeys(skill.name for skill in self.library.find_similar(name))
        )[:3]
        hint = f" Did you mean {' or '.join(similar_names)}?" if similar_names else ""
        raise NotFoundError(f"No skill is named {name}.{hint}")


@contextmanager
def open_workspace(home: Home | None = None, project: Path | None = None) -> Iterator[Workspace]:
    """Open the workspace of `project`, by default the working directory.

    This first delivers pending events, applies the retention period, completes an interrupted
    release and records new skill versions.
    """
    home = home or Home.locate()
    with Ledger(home) as ledger, SkillLibrary(home, project or Path.cwd()) as library:
        pending.deliver_pending_events(ledger)
        delete_expired_episodes(ledger)
        update_release_file(ledger)
        sync_skill_files(ledger)
        record_versions(ledger, library.refresh())
        track_lineages(ledger, library)
        yield Workspace(home, library, ledger)
