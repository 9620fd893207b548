"""Mirror the team's skills and release locally, so that they are served during an outage."""

import json
import logging
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from skillcull.core.config.home import Home
from skillcull.core.utils.files import (
    PRIVATE_DIRECTORY_MODE,
    PRIVATE_FILE_MODE,
    create_private_directory,
    write_atomically,
)
from skillcull.core.utils.object_store import ObjectStore
from skillcull.plugin.team_client.client import TeamClient, TeamServerError, parse_response
from skillcull.plugin.team_client.messages import (
    MAX_FILES,
    CatalogueResponse,
    FilesRequest,
    FilesResponse,
)

logger = logging.getLogger(__name__)


def update_mirror(home: Home, client: TeamClient) -> None:
    """Download the catalogue if its ETag changed, then the files that are not yet stored."""
    etag_file, listing_file = home.team / "tag", home.team / "listing.json"
    etag = etag_file.read_text() if etag_file.exists() and home.team_skills.exists() else ""
    response = client.send_request("/api/catalogue", **{"If-None-Match": etag})
    if response.status_code == 304:
        return
    catalogue, store = parse_response(CatalogueResponse, response), ObjectStore(home.objects)
    etag_file.unlink(missing_ok=True)
    # Write the release first, so that a block takes effect before the downloads finish.
    write_atomically(home.team_lineages, catalogue.lineages.encode(), durable=True)
    write_atomically(home.team_release, catalogue.release.encode(), durable=True)
    write_atomically(home.enforcement_marker, b"")
    keys = {key for files in catalogue.skills.values() for key in files.values()}
    missing_keys = [key for key in keys | {*catalogue.objects} if not store.has_object(key)]
    logger.debug("Mirroring %d skills; %d files missing", len(catalogue.skills), len(missing_keys))
    _download_files(client, store, missing_keys)

    previous_listing: dict[str, Any] = {}
    with suppress(OSError, ValueError):
        previous_listing = json.loads(listing_file.read_bytes())
    listing_file.unlink(missing_ok=True)  # after an interruption, rewrite every skill
    create_private_directory(home.team_skills)
    for directory in list(home.team_skills.glob("*/*")):
        if directory.relative_to(home.team_skills).as_posix() not in catalogue.skills:
            _remove_directory(home, directory.parent)
    executables = set(catalogue.programs)
    for relative_path, files in catalogue.skills.items():
        if (
            previous_listing.get(relative_path) != files
            or not (home.team_skills / relative_path).exists()
        ):
            _write_skill(home, store, home.team_skills / relative_path, files, executables)
    write_atomically(listing_file, json.dumps(catalogue.skills).encode())
    write_atomically(etag_file, response.headers.get("ETag", "").encode())


def _download_files(client: TeamClient, store: ObjectStore, keys: list[str]) -> None:
    while keys:
        response = parse_response(
            FilesResponse, client.send_request("/api/files", FilesRequest(keys=keys[:MAX_FILES]))
        )
        received = zip(keys, response.contents, strict=False)
        if not response.contents or any(
            store.save_file(body, len(key)) != key for key, body in received
        ):
            raise TeamServerError(
                f"{client.membership.server} returned files that do not match the requested keys."
            )
        keys = keys[len(response.contents) :]


def _write_skill(
    home: Home, store: ObjectStore, directory: Path, files: dict[str, str], executables: set[str]
) -> None:
    """Write to a staging directory and rename it, so that readers never see a partial skill."""
    shutil.rmtree(staging := home.team / "incoming", ignore_errors=True)
    for path, key in files.items():
        content = store.read_object(key)
        is_executable = key in executables or content.startswith(b"#!")
        mode = PRIVATE_DIRECTORY_MODE if is_executable else PRIVATE_FILE_MODE
        write_atomically(staging / path, content, mode)
    if directory.exists():
        _remove_directory(home, directory)
    create_private_directory(directory.parent)
    staging.rename(directory)


def _remove_directory(home: Home, directory: Path) -> None:
    shutil.rmtree(outgoing := home.team / "outgoing", ignore_errors=True)
    shutil.rmtree(directory.rename(outgoing))
