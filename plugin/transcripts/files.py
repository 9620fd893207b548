"""Read transcript files, which may be very large, compressed, corrupt or partly written."""

import gzip
import io
import json
import math
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, TypeVar, cast

import zstandard

from skillcull.core.errors import InvalidInputError, LimitExceededError, SkillcullError
from skillcull.core.utils.hashing import compute_digest
from skillcull.plugin.transcripts.events import ConversationThreads
from skillcull.plugin.transcripts.json_values import JsonObject

T = TypeVar("T")

MAX_LINE_BYTES = 32 * 2**20
MAX_DOCUMENT_BYTES = 512 * 2**20
MAX_DECOMPRESSED_BYTES = 4 * 2**30
COMPRESSED_SUFFIXES = (".zst", ".gz")

_PARSER_REVISION = 2
"""Increment this when the parsers' output changes, so that every transcript is imported again."""

_BLOCK_BYTES = 2**16
_HEAD_LINE_COUNT = 50
_BINARY_PROBE_BYTES = 16
_LINE_LIMIT_MARKER = b"line limit exceeded\n"


class TranscriptReader:
    """Reads the files of one transcript, and collects the content that had to be skipped."""

    def __init__(self, on_bytes: Callable[[int], None] = lambda _: None) -> None:
        self.on_bytes = on_bytes
        self.invalid_line_counts = Counter[Path]()
        self.truncated_paths: list[Path] = []
        """Files that were read only up to a line longer than `MAX_DOCUMENT_BYTES`."""
        self.warnings: list[str] = []
        """Messages about other content that could not be imported."""

    def read_rows(self, path: Path) -> Iterator[JsonObject]:
        for line in _read_lines(path):
            self.on_bytes(len(line))
            if (row := parse_json_object(line)) is not None:
                yield row
            elif line is _LINE_LIMIT_MARKER:
                self.truncated_paths.append(path)
            # An unterminated line is still being written, unless the file is an archive.
            elif line.strip() and (line.endswith(b"\n") or is_compressed(path)):
                self.invalid_line_counts[path] += 1

    def read_document(self, path: Path) -> JsonObject:
        """Parse `path` as one JSON object.

        Raises:
            LimitExceededError: The content is larger than `MAX_DOCUMENT_BYTES`.
            InvalidInputError: The content is not a JSON object, or cannot be decompressed.
        """
        content = bytearray()
        with _open_binary(path) as file:
            size = path.stat().st_size
            while size <= MAX_DOCUMENT_BYTES and (block := file.read(_BLOCK_BYTES)):
                content += block
                size = max(size, len(content))
        if size > MAX_DOCUMENT_BYTES:
            raise LimitExceededError(f"{path.name} is over {MAX_DOCUMENT_BYTES // 2**20} MB")
        if (document := parse_json_object(content)) is None:
            raise InvalidInputError(f"{path.name} is not a complete JSON object")
        return document


@dataclass
class TranscriptSource:
    """A detected transcript: its files, and the function that parses them."""

    path: Path
    parse_threads: Callable[[Path, TranscriptReader], Iterator[ConversationThreads]]
    related_paths: Sequence[Path] = ()
    """Other files that `parse_threads` reads, such as subagents' transcripts."""

    def compute_stamp(self) -> str:
        """Return a digest of the size and modification time of every file."""
        statuses = [path.stat() for path in (self.path, *self.related_paths) if path.exists()]
        versions = [(status.st_size, status.st_mtime_ns) for status in statuses if status.st_size]
        return compute_digest(_PARSER_REVISION, versions)


def create_empty_source(path: Path) -> TranscriptSource:
    """Return the source for a file of a known format that contains no episode."""
    return TranscriptSource(path, lambda *_: iter(()))


def create_orphan_source(path: Path) -> TranscriptSource:
    """Return a source that only warns: without the parent's prompts, a subagent has no episode."""

    def add_warning(_: Path, reader: TranscriptReader) -> Iterator[ConversationThreads]:
        reader.warnings.append("skipped a subagent's transcript, since its parent's is missing")
        return iter(())

    return TranscriptSource(path, add_warning)


class IndexCache:
    """Caches the directory indexes that link parents to subagents, for one import."""

    def __init__(self) -> None:
        self._indexes: dict[tuple[object, Path], Any] = {}

    def get_index(self, build_index: Callable[[Path], T], directory: Path) -> T:
        if (build_index, directory) not in self._indexes:
            self._indexes[build_index, directory] = build_index(directory)
        return cast(T, self._indexes[build_index, directory])


class FileHead:
    """The first block and rows of a file, from which its format is detected."""

    def __init__(self, path: Path, indexes: IndexCache | None = None) -> None:
        self.path = path
        self.indexes = indexes or IndexCache()
        with _open_binary(path) as file:
            self.prefix = file.read(_BLOCK_BYTES)

    @cached_property
    def first_row(self) -> JsonObject:
        line, newline, _ = self.prefix.partition(b"\n")
        return (parse_json_object(line) if newline else None) or next(self.read_rows(), {})

    def read_rows(self) -> Iterator[JsonObject]:
        if b"{" not in self.prefix or b"\0" in self.prefix[:_BINARY_PROBE_BYTES]:
            return iter(())
        lines = islice(_read_lines(self.path), _HEAD_LINE_COUNT)
        return filter(None, map(parse_json_object, lines))


def read_heads(paths: Iterable[Path]) -> Iterator[FileHead]:
    """Yield the head of each readable file. Errors are reported when that file is imported."""
    for path in sorted(paths):
        with suppress(OSError, SkillcullError):
            if path.is_file():
                head = FileHead(path)
                head.first_row  # noqa: B018  (raises here, if the file is corrupt)
                yield head


def is_compressed(path: Path) -> bool:
    return path.suffix in COMPRESSED_SUFFIXES


def parse_json_object(content: bytes | bytearray) -> JsonObject | None:
    try:
        value = json.loads(content.decode(errors="replace").removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


@contextmanager
def _open_binary(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("rb", _BLOCK_BYTES) as file:
            if path.suffix == ".zst":
                stream = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
                yield io.BufferedReader(cast(io.RawIOBase, stream), _BLOCK_BYTES)
            elif path.suffix == ".gz":
                yield cast(BinaryIO, gzip.GzipFile(fileobj=file))
            else:
                yield file
    except (zstandard.ZstdError, zlib.error, gzip.BadGzipFile, EOFError) as error:
        raise InvalidInputError(f"{path.name} cannot be decompressed: {error}") from error


def _read_lines(path: Path) -> Iterator[bytes]:
    max_bytes = MAX_DECOMPRESSED_BYTES if is_compressed(path) else math.inf
    byte_count = 0
    with _open_binary(path) as file:
        while line := file.readline(MAX_LINE_BYTES):
            if (byte_count := byte_count + len(line)) > max_bytes:
                limit = f"{MAX_DECOMPRESSED_BYTES // 2**30} GB"
                raise LimitExceededError(f"{path.name} decompresses to over {limit}")
            if len(line) == MAX_LINE_BYTES and not line.endswith(b"\n"):
                if not _skip_to_end_of_line(file):
                    yield _LINE_LIMIT_MARKER
                    return
                line = b"too long\n"  # not JSON, so it is counted as an invalid line
            yield line


def _skip_to_end_of_line(file: BinaryIO) -> bool:
    """Return False if the line is longer than `MAX_DOCUMENT_BYTES`."""
    chunks = (
        file.readline(_BLOCK_BYTES) for _ in range(MAX_LINE_BYTES, MAX_DOCUMENT_BYTES, _BLOCK_BYTES)
    )
    return any(not chunk or chunk.endswith(b"\n") for chunk in chunks)
