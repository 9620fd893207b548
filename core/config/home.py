"""The paths of skillcull's state directory."""

import os
from pathlib import Path


class Home:
    """The state directory. Every file created in it is accessible only to the user."""

    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().absolute()
        self.ledger = self.path / "ledger.db"
        self.release = self.path / "release.json"
        self.enforcement_marker = self.path / "unenforced"
        """Exists while harness settings lag behind the release, and contains a project path."""
        self.pending = self.path / "pending"
        self.settings = self.path / "settings.toml"
        self.contracts = self.path / "contracts"
        self.tools = self.path / "tools.json"
        self.cache = self.path / "cache"
        self.trajectories = self.path / "trajectories"
        self.drafts = self.path / "drafts"
        self.training = self.path / "training"
        self.forge = self.path / "forge.db"
        self.files_release = self.path / "files-release.json"
        self.installs = self.path / "installs"
        self.conversations = self.path / "conversations"
        self.snapshots = self.path / "snapshots"
        self.lineages = self.path / "lineages.json"
        self.calls = self.path / "calls"
        self.hook_log = self.path / "hooks.log"
        self.objects = self.path / "objects"
        self.indexes = self.path / "indexes"
        self.imported_skills = self.path / "skills"
        self.tokens = self.path / "tokens.json"
        self.team = self.path / "team"
        self.membership = self.team / "membership.json"
        self.team_skills = self.team / "skills"
        self.team_lineages = self.team / "lineages.json"
        self.team_release = self.team / "release.json"

    @classmethod
    def locate(cls) -> "Home":
        """Return the home at `SKILLCULL_HOME`, or else in the platform's data directory."""
        if configured_path := os.environ.get("SKILLCULL_HOME"):
            return cls(Path(configured_path))
        from platformdirs import user_data_path

        return cls(user_data_path("skillcull", appauthor=False))
