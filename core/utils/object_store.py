"""A content-addressed store for every version of every skill."""

import hashlib
import json
import logging
from pathlib import Path

from skillcull.core.utils.files import write_atomically

logger = logging.getLogger(__name__)

VERSION_DIGITS = 16


class ObjectStore:
    """Immutable files and version manifests. A failed write is logged, not raised."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def save_file(self, content: bytes, digits: int | None = None) -> str:
        """Save `content`, and return its key: its SHA-256, truncated to `digits` if given."""
        digest = hashlib.sha256(content).hexdigest()[:digits]
        self._write_object(digest, content)
        return digest

    def save_version(self, name: str, files: dict[str, str]) -> str:
        """Save the manifest of `name` and `files` (keys by path), and return the version."""
        manifest = json.dumps({"name": name, "files": files}, sort_keys=True).encode()
        return self.save_file(manifest, VERSION_DIGITS)

    def has_object(self, key: str) -> bool:
        return self._get_path(key).exists()

    def read_object(self, digest: str) -> bytes:
        return self._get_path(digest).read_bytes()

    def read_version_files(self, version: str) -> dict[str, bytes]:
        manifest = json.loads(self.read_object(version))
        return {path: self.read_object(digest) for path, digest in manifest["files"].items()}

    def _write_object(self, key: str, content: bytes) -> None:
        try:
            if not self.has_object(key):
                write_atomically(self._get_path(key), content)
        except OSError as error:  # skills must still be served when the disk is full
            logger.warning("Cannot write a skill's file to the object store: %s", error)

    def _get_path(self, key: str) -> Path:
        return self._directory / key[:2] / key[2:]
