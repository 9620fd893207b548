"""Find the copies of a skill in a file tree, by directory name, declared name or content."""

import io
import posixpath
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import PurePosixPath
from typing import IO

from pydantic import BaseModel

from skillcull.core.utils.frontmatter import parse_document
from skillcull.core.utils.text import decode_text
from skillcull.sandboxes.arm import SkillFileMap

MAX_DOCUMENT_BYTES = 2**20
MAX_ARCHIVE_BYTES = 2**25

# A document is an edited copy if it has this share of the skill's long lines.
_MIN_SHARED_RATIO = 0.7
_MIN_LINE_LENGTH = 20
_MIN_LINE_COUNT = 3
_DOCUMENT_NAME = re.compile(r"\.(md[cx]?|markdown|txt|rst)\b|skill", re.IGNORECASE)
_ARCHIVE_SUFFIXES = (".zip", ".skill", ".tar", ".tgz", ".tar.gz", ".tar.xz", ".tar.bz2")
_ARCHIVE_ERRORS = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    OSError,
    EOFError,
    RuntimeError,
)
_GRADING_FILES = ("/tests/test.sh", "/solution/solve.sh")


class ScanResult(BaseModel):
    """All paths are absolute."""

    copies: dict[str, str] = {}
    """The name of the tested skill, by the path of a directory, file or symlink that has it."""
    directories: list[str] = []
    """The copies that are, or link to, a skill's directory."""
    evaluation_paths: list[str] = []
    """The `evals` directories of other skills, and a verifier or solution that the image has."""
    other_skills: dict[str, str] = {}
    """The description of each other skill, by the path of its `SKILL.md`."""
    repositories: dict[str, int] = {}
    """The owner's user id, by git directory."""


def _normalize_name(name: object) -> str:
    return re.sub(r"[\W_]+", "-", str(name).casefold()).strip("-")


def _list_long_lines(text: str) -> frozenset[str]:
    lines = (" ".join(line.split()) for line in text.splitlines())
    return frozenset(line for line in lines if len(line) >= _MIN_LINE_LENGTH)


def is_entry_file(path: str) -> bool:
    return posixpath.basename(path).lower() == "skill.md"


def is_within(path: str, directory: str) -> bool:
    return path == directory or path.startswith(f"{directory.rstrip('/')}/")


@dataclass(frozen=True)
class _SkillSignature:
    names: frozenset[str]
    content: bytes
    long_lines: frozenset[str]


@lru_cache(maxsize=1024)  # a library experiment matches every skill against every task
def _build_signature(name: str, content: bytes) -> _SkillSignature:
    fields, body = parse_document(decode_text(content))
    names = frozenset(map(_normalize_name, [name, fields.get("name") or name]))
    return _SkillSignature(names, content, _list_long_lines(body))


class SkillMatcher:
    """Recognise the tested skills."""

    def __init__(self, skills: SkillFileMap) -> None:
        self._skills = skills
        self._signatures = {
            name: _build_signature(name, files.get("SKILL.md", b""))
            for name, files in skills.items()
        }
        self._sizes = {len(signature.content) for signature in self._signatures.values()} - {0}

    def match_name(self, name: object) -> str | None:
        normalized = _normalize_name(name)
        return next((key for key, it in self._signatures.items() if normalized in it.names), None)

    def is_candidate(self, path: str, size: int) -> bool:
        """Whether `match_file` could match, so that other files need not be read."""
        name = posixpath.basename(path)
        if name.endswith(_ARCHIVE_SUFFIXES):
            return size <= MAX_ARCHIVE_BYTES and bool(
                "skill" in path.lower() or self.match_name(name.partition(".")[0])
            )
        return size <= MAX_DOCUMENT_BYTES and bool(
            size in self._sizes or _DOCUMENT_NAME.search(name)
        )

    def match_file(self, path: str, content: bytes) -> str | None:
        """Return the name of the tested skill whose instructions the file has, or None."""
        if not path.endswith(_ARCHIVE_SUFFIXES):
            return self._match_document(path, content)
        with suppress(*_ARCHIVE_ERRORS):
            for member_path, member in _iter_archived_entry_files(content):
                if name := self._match_document(member_path, member):
                    return name
        return None

    def list_copy_paths(self, path: str, name: str, workdir: str) -> list[str]:
        """Return what to remove for the matching file `path`. Some paths may not exist."""
        directory = PurePosixPath(path).parent
        if not is_entry_file(path):
            return [path]
        is_dedicated = self.match_name(directory.name) or "skill" in directory.parent.name.lower()
        if is_dedicated and not is_within(workdir, str(directory)):
            return [str(directory)]
        # The directory also has the task's own files.
        return [path, *(str(directory / file) for file in [*self._skills[name], "evals"])]

    def find_copies_in_files(self, files: Mapping[str, bytes]) -> list[str]:
        """Return the relative paths in `files` that belong to a copy."""
        copies = [
            copy
            for path, content in files.items()
            if self.is_candidate(path, len(content)) and (name := self.match_file(path, content))
            for copy in self.list_copy_paths(f"/{path}", name, "/")
        ]
        return [path for path in files if any(is_within(f"/{path}", copy) for copy in copies)]

    def _match_document(self, path: str, content: bytes) -> str | None:
        text = decode_text(content)
        directory = PurePosixPath(path).parent.name
        if is_entry_file(path) and (name := self.match_name(directory)):
            return name
        if _DOCUMENT_NAME.search(posixpath.basename(path)) and "name" in text[:2000]:
            fields = parse_document(text)[0]
            is_skill = is_entry_file(path) or "description" in fields
            if is_skill and (name := self.match_name(fields.get("name") or "")):
                return name
        lines = _list_long_lines(text)
        for name, signature in self._signatures.items():
            required_count = max(_MIN_LINE_COUNT, _MIN_SHARED_RATIO * len(signature.long_lines))
            if len(lines & signature.long_lines) >= required_count or (
                content and content == signature.content
            ):
                return name
        return None


def _iter_archived_entry_files(content: bytes) -> Iterator[tuple[str, bytes]]:
    if zipfile.is_zipfile(io.BytesIO(content)):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for path in filter(is_entry_file, archive.namelist()):
                with archive.open(path) as member:
                    yield path, member.read(MAX_DOCUMENT_BYTES)
    else:
        with tarfile.open(fileobj=io.BytesIO(content)) as tar:
            for entry in tar:
                if entry.isreg() and is_entry_file(entry.name) and (file := tar.extractfile(entry)):
                    yield entry.name, file.read(MAX_DOCUMENT_BYTES)


def scan_root_archive(stream: IO[bytes], matcher: SkillMatcher, workdir: str) -> ScanResult:
    """Scan the tar stream of a container's root directory."""
    result = ScanResult()
    paths: set[str] = set()
    links: dict[str, str] = {}
    matches: dict[str, str] = {}
    with tarfile.open(fileobj=stream, mode="r|", bufsize=2**16) as tar:
        for entry in tar:
            paths.add(path := _resolve_path("/", entry.name))
            if entry.issym() or entry.islnk():
                base = posixpath.dirname(path) if entry.issym() else "/"
                links[path] = _resolve_path(base, entry.linkname)
            elif path.endswith("/objects/pack") and entry.isdir():
                result.repositories[path.removesuffix("/objects/pack")] = entry.uid
            elif matcher.is_candidate(path, entry.size) and (file := tar.extractfile(entry)):
                content = file.read()
                if name := matcher.match_file(path, content):
                    matches[path] = name
                elif is_entry_file(path):
                    description = parse_document(decode_text(content))[0].get("description")
                    result.other_skills[path] = str(description or "")[:1024]
    matches |= _match_link_targets(matcher, links, paths)
    copies = {
        copy: name
        for path, name in matches.items()
        for copy in matcher.list_copy_paths(path, name, workdir)
        if copy in paths
    }
    pending = links
    while linked := _match_links(matcher, pending, copies, workdir):
        copies |= {path: name for path, name in linked.items() if path in paths}
        pending = {path: target for path, target in pending.items() if path not in linked}
    result.copies = {
        path: name
        for path, name in sorted(copies.items())
        if not any(str(parent) in copies for parent in PurePosixPath(path).parents)
    }
    result.directories = [p for p in result.copies if f"{links.get(p, p)}/SKILL.md" in paths]

    def is_removed(path: str) -> bool:
        return any(is_within(path, copy) for copy in result.copies)

    result.other_skills = {p: text for p, text in result.other_skills.items() if not is_removed(p)}
    result.repositories = {p: uid for p, uid in result.repositories.items() if not is_removed(p)}
    evaluations = {_resolve_path(path, "../evals") for path in result.other_skills} & paths
    evaluations |= {posixpath.dirname(path) for path in _GRADING_FILES if path in paths}
    result.evaluation_paths = sorted(path for path in evaluations if not is_within(workdir, path))
    return result


def _resolve_path(base: str, path: str) -> str:
    return "/" + posixpath.normpath(posixpath.join(base, path)).lstrip("/")


def _match_link_targets(
    matcher: SkillMatcher, links: Mapping[str, str], paths: set[str]
) -> dict[str, str]:
    """Return the files that only a link's name identifies as a tested skill's entry file."""
    matches: dict[str, str] = {}
    for path, target in links.items():
        if is_entry_file(path) and (name := matcher.match_name(PurePosixPath(path).parent.name)):
            matches |= {path: name, target: name}
        elif f"{target}/SKILL.md" in paths and (name := matcher.match_name(path.split("/")[-1])):
            matches |= {path: name, f"{target}/SKILL.md": name}
    return matches


def _match_links(
    matcher: SkillMatcher, links: Mapping[str, str], copies: Mapping[str, str], workdir: str
) -> dict[str, str]:
    """Return the links to `copies`. A hard link would keep the content, and a symlink the name."""
    return {
        copy: name
        for path, target in links.items()
        for original, name in copies.items()
        if target == original or (is_entry_file(target) and is_within(target, original))
        for copy in [path, *matcher.list_copy_paths(path, name, workdir)]
    }
