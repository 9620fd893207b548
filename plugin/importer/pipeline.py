"""Detect, parse and record transcripts."""

import logging
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

from skillcull.core.errors import LedgerUnavailableError, SkillcullError
from skillcull.core.ledger.database import Ledger
from skillcull.core.ledger.queries.transcripts import load_stamps, save_stamps
from skillcull.core.library.name_resolver import NativeNameResolver
from skillcull.core.utils.text import replace_unprintable, to_single_line
from skillcull.plugin.harnesses.claude_code import transcript as claude_code
from skillcull.plugin.harnesses.codex import transcript as codex
from skillcull.plugin.harnesses.gemini_cli import transcript as gemini_cli
from skillcull.plugin.harnesses.opencode import transcript as opencode
from skillcull.plugin.importer import recorder
from skillcull.plugin.importer.builder import build_episodes, get_listed_offer
from skillcull.plugin.importer.models import ParsedEpisode
from skillcull.plugin.importer.parsing import (
    ParsedConversation,
    ParsedTranscript,
    describe_error,
    detect_transcript,
    list_warnings,
    parse_conversations,
    parse_in_workers,
)
from skillcull.plugin.transcripts.events import ConversationThreads
from skillcull.plugin.transcripts.files import (
    FileHead,
    IndexCache,
    TranscriptReader,
    TranscriptSource,
    is_compressed,
)

logger = logging.getLogger(__name__)

_FINDERS = (
    claude_code.find_transcripts,
    codex.find_transcripts,
    gemini_cli.find_transcripts,
    opencode.find_transcripts,
)

_EPISODES_PER_TRANSACTION = 100
_PROGRESS_STEP_BYTES = 2**20
_MIN_BYTES_PER_WORKER = 24 * 2**20
"""Parsing this much takes about as long as starting a worker."""


@dataclass
class TranscriptImportResult:
    episode_count: int = 0
    """Like `read_count`, it excludes those that were already in the ledger."""
    read_count: int = 0
    unchanged_count: int = 0
    warnings: list[str] = field(default_factory=list)


class _ChangedFile(NamedTuple):
    path: Path
    source: TranscriptSource
    stamp: str


def find_local_transcripts() -> list[Path]:
    """Return the transcripts in the default or configured directory of each harness."""
    return [path for find in _FINDERS for path in sorted(find()) if os.path.isfile(path)]


def count_unimported_transcripts(ledger: Ledger, paths: Sequence[Path]) -> int:
    """Return the number of transcripts in `paths` that are new or changed since their import."""
    with ledger.begin_read() as db:
        stamps = load_stamps(db)
    indexes, unimported = IndexCache(), set()
    for path in paths:
        with suppress(OSError, SkillcullError):  # an import could not read it either
            transcript = detect_transcript(FileHead(path.resolve(), indexes))
            if transcript and stamps.get(_get_stamp_key(transcript)) != transcript.compute_stamp():
                unimported.add(transcript.path)
    return len(unimported)


def get_file_size(path: Path) -> int:
    """Return 0 if the agent has deleted `path` since it was found."""
    return os.path.getsize(path) if os.path.isfile(path) else 0


def is_transcript(path: Path, indexes: IndexCache | None = None) -> bool:
    """Return whether `path` is a transcript or a part of one, such as a subagent's file."""
    try:
        return path.is_file() and detect_transcript(FileHead(path.absolute(), indexes)) is not None
    except (OSError, SkillcullError):
        return False


def parse_episodes(harness: str, conversation: str, path: Path | None) -> list[ParsedEpisode]:
    """Parse a transcript without the ledger. Returns [] if it is missing or unrecognised."""
    conversations: Iterable[ConversationThreads] = ()
    if (
        path
        and os.path.isfile(path)
        and (transcript := detect_transcript(FileHead(path.resolve())))
    ):
        conversations = transcript.parse_threads(transcript.path, TranscriptReader())
    elif not path and harness == "opencode":
        conversations = opencode.read_session(conversation)
    return [parsed for threads in conversations for parsed in build_episodes(threads)]


def import_transcripts(
    ledger: Ledger,
    paths: Sequence[Path],
    on_progress: Callable[[int], None] = lambda _: None,
    max_workers: int = 0,
) -> TranscriptImportResult:
    """Import `paths`, skipping the files that are unchanged since their last import.

    Args:
        on_progress: Receives byte counts, which sum to the total size of `paths`.
        max_workers: The most processes that may parse a large import. Each imports `__main__`.

    Raises:
        LedgerUnavailableError: The ledger cannot be written. Any other error in a file becomes a
            warning in the result.
    """
    with NativeNameResolver(ledger.home) as names:
        importer = _TranscriptImporter(ledger, names)
        changed = []
        for path in paths:
            if file := importer.find_changed_file(path):
                changed.append(file)
            else:
                on_progress(get_file_size(path))
        with closing(_prefetch_transcripts(changed, max_workers)) as results:
            for file, parsed in zip(changed, results, strict=False):
                progress = _FileProgress(file.path, on_progress)
                importer.import_file(file, parsed, TranscriptReader(progress.add_bytes))
                progress.report_remainder()
        importer.commit_batch()
    return importer.result


def import_conversation(ledger: Ledger, harness: str, conversation: str, path: Path | None) -> None:
    """Import one conversation when its agent stops. OpenCode's is read from its database."""
    if path:
        for warning in import_transcripts(ledger, [path]).warnings:
            logger.warning("%s", warning)
    elif harness == "opencode":
        with NativeNameResolver(ledger.home) as names:
            importer = _TranscriptImporter(ledger, names)
            importer.add_conversations(parse_conversations(opencode.read_session(conversation)))
            importer.commit_batch()


class _TranscriptImporter:
    """Parses outside transactions, so that the write lock is held only to record a batch."""

    def __init__(self, ledger: Ledger, names: NativeNameResolver) -> None:
        self.result = TranscriptImportResult()
        self._ledger = ledger
        self._names = names
        self._seen_paths: set[Path] = set()
        self._indexes = IndexCache()
        self._pending_episodes: list[ParsedEpisode] = []
        self._pending_keys: set[str | None] = set()
        """The conversations and message keys of `_pending_episodes`."""
        self._new_stamps: dict[str, str] = {}
        with ledger.begin_read() as db:
            self._stamps = load_stamps(db)

    def find_changed_file(self, path: Path) -> _ChangedFile | None:
        """Return None unless `path` leads to a transcript that needs an import."""
        with self._convert_errors(path):
            head = FileHead(path.resolve(), self._indexes)
            source = detect_transcript(head)
            # A plain file without a newline may still be receiving its first line.
            if source is None and (b"\n" in head.prefix or is_compressed(head.path)):
                self.result.warnings.append(to_single_line(f"{head.path}: not a transcript"))
            if source is None or source.path in self._seen_paths:
                return None
            self._seen_paths.add(source.path)
            if self._stamps.get(_get_stamp_key(source)) != (stamp := source.compute_stamp()):
                return _ChangedFile(path, source, stamp)
            logger.debug("Skipping %s, which is unchanged", source.path)
            self.result.unchanged_count += 1
        return None

    def import_file(
        self, file: _ChangedFile, parsed: ParsedTranscript | None, reader: TranscriptReader
    ) -> None:
        """Import a worker's result or, if `parsed` is None, parse `file` with `reader`."""
        source = file.source
        logger.debug("Importing %s with %d related files", source.path, len(source.related_paths))
        with self._convert_errors(file.path):
            if parsed:
                self.add_conversations(parsed.conversations)
            else:
                threads = source.parse_threads(source.path, reader)
                self.add_conversations(parse_conversations(threads))
            self._new_stamps[_get_stamp_key(source)] = file.stamp
            warnings = parsed.warnings if parsed else list_warnings(source.path, reader)
            self.result.warnings += map(to_single_line, warnings)

    @contextmanager
    def _convert_errors(self, path: Path) -> Iterator[None]:
        """Record an error as a warning, since one invalid file must not abort the import."""
        try:
            yield
        except LedgerUnavailableError:
            raise
        except Exception as error:
            self.result.warnings.append(to_single_line(f"{path}: {describe_error(error)}"))

    def add_conversations(self, conversations: Iterable[ParsedConversation]) -> None:
        for parsed_episodes, missing_parent in conversations:
            self._resolve_names(parsed_episodes)
            # Deduplication queries the ledger, so commit first if a pending episode is related.
            keys = {
                key for p in parsed_episodes for key in (p.episode.conversation, *p.message_keys)
            }
            keys |= {missing_parent} - {""}
            if (
                keys & self._pending_keys
                or len(self._pending_episodes) >= _EPISODES_PER_TRANSACTION
            ):
                self.commit_batch()
            self._pending_episodes += parsed_episodes
            self._pending_keys |= keys

    def _resolve_names(self, parsed_episodes: list[ParsedEpisode]) -> None:
        for parsed in parsed_episodes:
            episode = parsed.episode
            episode.offers = [
                get_listed_offer(*self._names.resolve_name(episode, offer.skill))
                for offer in episode.offers
            ]
            parsed.read_origins = self._names.resolve_loaded_reads(
                episode, episode.reads, parsed.read_directories
            )
        if parsed_episodes:
            inherited = parsed_episodes[0].inherited
            self._names.resolve_loaded_reads(
                parsed_episodes[0].episode, inherited.reads, inherited.read_directories
            )

    def commit_batch(self) -> None:
        parsed_episodes, self._pending_episodes, self._pending_keys = (
            self._pending_episodes,
            [],
            set(),
        )
        stamps, self._new_stamps = self._new_stamps, {}
        if not parsed_episodes and not stamps:
            return
        with self._ledger.begin_write() as db:
            episode_count, read_count = recorder.record_parsed_episodes(db, parsed_episodes)
            save_stamps(db, stamps)
        logger.debug("Recorded %d new episodes from %d files", episode_count, len(stamps))
        self.result.episode_count += episode_count
        self.result.read_count += read_count


class _FileProgress:
    """Reports progress in steps that sum to the file's size, even if related files are read."""

    def __init__(self, path: Path, on_progress: Callable[[int], None]) -> None:
        self._on_progress = on_progress
        self._remaining_bytes = get_file_size(path)
        self._unreported_bytes = 0

    def add_bytes(self, byte_count: int) -> None:
        self._unreported_bytes += byte_count
        if _PROGRESS_STEP_BYTES <= self._unreported_bytes <= self._remaining_bytes:
            self._on_progress(self._unreported_bytes)
            self._remaining_bytes -= self._unreported_bytes
            self._unreported_bytes = 0

    def report_remainder(self) -> None:
        self._on_progress(self._remaining_bytes)


def _prefetch_transcripts(
    files: Sequence[_ChangedFile], max_workers: int
) -> Generator[ParsedTranscript | None, None, None]:
    """Yield a worker's result for each of `files`, or None if the caller should parse it."""
    sources = [file.source for file in files]
    size = sum(get_file_size(p) for source in sources for p in (source.path, *source.related_paths))
    worker_count = min(max_workers, len(files), size // _MIN_BYTES_PER_WORKER)
    if worker_count < 2:
        yield from repeat(None)
    yield from parse_in_workers([file.path.resolve() for file in files], worker_count)


def _get_stamp_key(transcript: TranscriptSource) -> str:
    return replace_unprintable(str(transcript.path))
