"""Read the Docker CLI's current context, which Colima, Docker Desktop and OrbStack set."""

import hashlib
import json
import os
from pathlib import Path
from typing import NamedTuple

from docker.tls import TLSConfig

from skillcull.core.utils.text import decode_text
from skillcull.sandboxes.errors import EngineError

_FORMAT_ERRORS = (OSError, ValueError, LookupError, TypeError, AttributeError)


class DockerContext(NamedTuple):
    name: str
    host: str
    tls_directory: Path
    skips_tls_verification: bool

    def build_tls_config(self) -> TLSConfig | bool:
        authority, certificate, key = (
            self.tls_directory / name for name in ("ca.pem", "cert.pem", "key.pem")
        )
        if not (authority.exists() or certificate.exists() or self.skips_tls_verification):
            return False
        return TLSConfig(
            client_cert=(str(certificate), str(key)) if certificate.exists() else None,
            ca_cert=str(authority) if authority.exists() else None,
            verify=not self.skips_tls_verification,
        )


def find_current_context() -> DockerContext | None:
    """Return the context of DOCKER_CONTEXT or `docker context use`, or None for the default one.

    Raises:
        EngineError: The selected context does not exist or is unreadable.
    """
    directory = Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker")
    name = os.environ.get("DOCKER_CONTEXT") or _read_selected_name(directory / "config.json")
    if not name or name == "default":
        return None
    digest = hashlib.sha256(os.fsencode(name)).hexdigest()
    path = directory / "contexts/meta" / digest / "meta.json"
    try:
        endpoint = json.loads(decode_text(path.read_bytes()))["Endpoints"]["docker"]
        tls_directory = directory / "contexts/tls" / digest / "docker"
        return DockerContext(
            name, str(endpoint["Host"]), tls_directory, bool(endpoint.get("SkipTLSVerify"))
        )
    except _FORMAT_ERRORS:
        raise EngineError(
            f"The Docker context {name} does not exist or is unreadable. "
            "Select another with `docker context use`, or set DOCKER_HOST."
        ) from None


def _read_selected_name(path: Path) -> str:
    try:
        return str(json.loads(decode_text(path.read_bytes())).get("currentContext") or "")
    except _FORMAT_ERRORS:  # The Docker CLI also continues without its configuration.
        return ""
