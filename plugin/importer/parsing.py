"""Detect and parse transcripts without the ledger, in worker processes if there are many."""

import gc
import os
import signal
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from skillcull.core.errors import format_validation_error
from skillcull.core.utils.text import format_count
from skillcull.plugin.harnesses.claude_code import transcript as claude_code
from skillcull.plugin.harnesses.codex import transcript as codex
from skillcull.plugin.harnesses.gemini_cli import transcript as gemini_cli
from skillcull.plugin.harnesses.opencode import transcript as opencode
from skillcull.plugin.importer import harbor
from skillcull.plugin.importer.builder import build_episodes
from skillcull.plugin.importer.models import ParsedEpisode
from skillcull.plugin.transcripts.events import ConversationThreads
from skillcull.plugin.transcripts.files import (
    MAX_DOCUMENT_BYTES,
    FileHead,
    IndexCache,
    TranscriptReader,
    TranscriptSource,
)

# Harbor is first, since a trial contains a harness's own transcript. Claude Code is last, since its
# detection is the least specific.
_DETECTORS = (
    harbor.detect_transcript,
    opencode.detect_transcript,
    codex.detect_transcript,
    gemini_cli.detect_transcript,
    claude_code.detect_transcript,
)

_SAFE_PATH_VARIABLE = "PYTHONSAFEPATH"
_FILES_PER_TASK = 4
_QUEUED_TASKS_PER_WORKER = 4

_worker_indexes = IndexCache()


class ParsedConversation(NamedTuple):
    episodes: list[ParsedEpisode]
    missing_parent: str


class ParsedTranscript(NamedTuple):
    conversations: list[ParsedConversation]
    warnings: list[str]


def detect_transcript(head: FileHead) -> TranscriptSource | None:
    return next(filter(None, (detect(head) for detect in _DETECTORS)), None)


def parse_conversations(threads: Iterable[ConversationThreads]) -> Iterator[ParsedConversation]:
    for conversation in threads:
        yield ParsedConversation(build_episodes(conversation), conversation.missing_parent)


def parse_in_workers(paths: Sequence[Path], worker_count: int) -> Iterator[ParsedTranscript | None]:
    """Yield a result for each of `paths`, in order. None means that the caller must parse it."""
    import multiprocessing
    from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor

    batches = deque(paths[i : i + _FILES_PER_TASK] for i in range(0, len(paths), _FILES_PER_TASK))
    futures: deque[Future[list[ParsedTranscript | None]]] = deque()
    # A forked process would inherit the ledger's connections and the progress bar's thread.
    context = multiprocessing.get_context("spawn")
    try:
        with (
            _set_safe_path(),
            ProcessPoolExecutor(worker_count, context, _initialize_worker) as executor,
        ):
            while batches or futures:
                while batches and len(futures) < worker_count * _QUEUED_TASKS_PER_WORKER:
                    futures.append(executor.submit(_parse_files, batches.popleft()))
                yield from futures.popleft().result()
    except (BrokenExecutor, NotImplementedError, OSError):  # as in a sandbox without semaphores
        yield from repeat(None)


@contextmanager
def _set_safe_path() -> Iterator[None]:
    """Keep the project's own files off a worker's import path, which `python -c` would add."""
    previous = os.environ.get(_SAFE_PATH_VARIABLE)
    os.environ[_SAFE_PATH_VARIABLE] = "1"
    try:
        yield
    finally:
        if previous is None:
            del os.environ[_SAFE_PATH_VARIABLE]
        else:
            os.environ[_SAFE_PATH_VARIABLE] = previous


def _initialize_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    gc.freeze()
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """Without this, a worker would wait for tasks forever after its parent is killed."""
    import multiprocessing

    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _parse_files(paths: Sequence[Path]) -> list[ParsedTranscript | None]:
    return [*map(_parse_file, paths)]


def _parse_file(path: Path) -> ParsedTranscript | None:
    reader = TranscriptReader()
    try:
        if not (source := detect_transcript(FileHead(path, _worker_indexes))):
            return None
        conversations = [*parse_conversations(source.parse_threads(source.path, reader))]
    except Exception:  # the parent repeats the attempt, and reports the error
        return None
    for conversation in conversations:
        for episode in conversation.episodes:
            episode.events = []  # the import does not use them, and they are slow to pickle
    return ParsedTranscript(conversations, list_warnings(source.path, reader))


def list_warnings(path: Path, reader: TranscriptReader) -> list[str]:
    warnings = [f"{path}: {warning}" for warning in reader.warnings]
    for file, line_count in reader.invalid_line_counts.items():
        warnings.append(f"{file}: skipped {format_count(line_count, 'unreadable line')}")
    limit = f"{MAX_DOCUMENT_BYTES // 2**20} MB"
    return warnings + [
        f"{file} has a line over {limit}: stopped there" for file in reader.truncated_paths
    ]


def describe_error(error: Exception) -> str:
    if isinstance(error, ValidationError):
        return format_validation_error(error)
    return error.strerror if isinstance(error, OSError) and error.strerror else str(error)
