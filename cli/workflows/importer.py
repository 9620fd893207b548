"""Classifies the files that `import` is given, and imports each kind."""

import logging
import os
import sys
from pathlib import Path

from skillcull.cli.rendering.console import print_stderr, print_stdout
from skillcull.core.errors import InvalidInputError
from skillcull.core.ledger.ingest.file_import import FileImportSummary, import_episode_file
from skillcull.core.library.skillrl import import_skillrl_library, is_skillrl_library
from skillcull.core.operations.workspace import Workspace
from skillcull.core.utils.text import format_count, to_single_line
from skillcull.plugin.importer.pipeline import (
    TranscriptImportResult,
    get_file_size,
    import_transcripts,
    is_transcript,
)
from skillcull.plugin.transcripts.files import IndexCache, is_compressed

logger = logging.getLogger(__name__)

_MAX_LISTED_PATHS = 10
_MAX_LISTED_FIELDS = 20
_MAX_LISTED_WARNINGS = 3
_MAX_WORKERS = 6


def import_path(workspace: Workspace, path: Path) -> None:
    """Import the transcripts, episode files and SkillRL libraries at or under `path`.

    Raises:
        InvalidInputError: `path` holds nothing to import, or a file is malformed.
    """
    if not path.is_dir() and not path.is_file():
        raise InvalidInputError(
            f"{path} is not a file or a directory. Save piped input to a file first."
        )
    transcripts, libraries, episode_files = [], [], []
    files, skipped = _list_files(path) if path.is_dir() else ([path], [])
    index_cache = IndexCache()
    for file in files:
        suffix = file.suffix.lower()
        if is_transcript(file, index_cache) or (file == path and is_compressed(file)):
            transcripts.append(file)
        elif (file == path or suffix in (".json", ".jsonl")) and is_skillrl_library(file):
            libraries.append(file)
        elif file == path or suffix == ".jsonl":
            episode_files.append(file)
        elif file.name != ".project_root":  # it is read together with Gemini CLI's transcripts
            skipped.append(file)
    logger.debug(
        "Found %d transcripts, %d SkillRL libraries and %d episode files in %s",
        *map(len, (transcripts, libraries, episode_files)),
        path,
    )
    _report_skipped_files(path, skipped)
    if not (transcripts or libraries or episode_files):
        raise InvalidInputError(f"{path} holds no transcript, episode file or SkillRL library.")
    for file in libraries:
        skill_count = import_skillrl_library(file, workspace.home)
        print_stdout(f"Imported {format_count(skill_count, 'skill')} from {file}.")
        workspace.library.refresh()
    if transcripts:
        import_transcript_files(workspace, transcripts)
    if episode_files:
        _import_episode_files(workspace, episode_files)


def import_transcript_files(workspace: Workspace, paths: list[Path]) -> None:
    """Import transcripts, and print every warning and the totals."""
    result = _import_with_progress(workspace, paths)
    for warning in result.warnings:
        print_stderr(warning)
    message = _format_totals(result)
    if result.unchanged_count:
        message += f"; {format_count(result.unchanged_count, 'file')} had nothing new"
    print_stdout(f"{message}.")


def import_new_transcripts(workspace: Workspace, paths: list[Path]) -> None:
    """Import transcripts before another command. Prints to stderr, and only if there is news."""
    result = _import_with_progress(workspace, paths)
    for warning in result.warnings[:_MAX_LISTED_WARNINGS]:
        print_stderr(warning)
    if omitted := result.warnings[_MAX_LISTED_WARNINGS:]:
        print_stderr(f"And {format_count(len(omitted), 'more warning')} about transcripts.")
    if result.episode_count or result.read_count:
        print_stderr(f"{_format_totals(result)}.")


def _import_with_progress(workspace: Workspace, paths: list[Path]) -> TranscriptImportResult:
    """Import transcripts, with a progress bar if stderr is a terminal."""
    max_workers = min(os.cpu_count() or 1, _MAX_WORKERS)
    if not sys.stderr.isatty():
        return import_transcripts(workspace.ledger, paths, max_workers=max_workers)
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

    columns = ("Reading transcripts", BarColumn(), DownloadColumn(), TimeRemainingColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        task_id = progress.add_task("", total=sum(map(get_file_size, paths)))
        return import_transcripts(
            workspace.ledger,
            paths,
            lambda byte_count: progress.advance(task_id, byte_count),
            max_workers,
        )


def _format_totals(result: TranscriptImportResult) -> str:
    episodes = format_count(result.episode_count, "episode")
    return f"Imported {episodes} and {format_count(result.read_count, 'read')} from transcripts"


def _import_episode_files(workspace: Workspace, paths: list[Path]) -> None:
    summary = FileImportSummary()
    with workspace.ledger.begin_write() as db:
        for path in paths:
            import_episode_file(db, path, workspace.library, summary)
    existing = f"; {summary.existing_count:,} were already there" if summary.existing_count else ""
    print_stdout(f"Imported {format_count(summary.new_count, 'episode')}{existing}.")
    if count := summary.unverified_count:
        print_stderr(f'{count:,} have no "source": "verified", so they decide nothing.')
    if fields := sorted(summary.unknown_fields)[:_MAX_LISTED_FIELDS]:
        print_stderr(f"Unknown fields, stored but not used: {', '.join(fields)}.")


def _list_files(root: Path) -> tuple[list[Path], list[Path]]:
    """Return the regular files under `root`, and the entries that cannot be read."""
    files: list[Path] = []
    skipped: list[Path] = []
    visited: set[str] = set()
    walk = os.walk(root, onerror=lambda e: skipped.append(Path(e.filename)), followlinks=True)
    for directory, subdirectories, names in walk:
        if (real_path := os.path.realpath(directory)) in visited:
            subdirectories.clear()
            continue
        visited.add(real_path)
        subdirectories[:] = sorted(set(subdirectories) - {".git"})
        for path in (Path(directory, name) for name in names):
            is_readable = os.path.isfile(path) and os.access(path, os.R_OK)
            (files if is_readable else skipped).append(path)
    return sorted(files), skipped


def _report_skipped_files(root: Path, skipped: list[Path]) -> None:
    if skipped:
        names = [os.path.relpath(path, root) for path in sorted(skipped)[:_MAX_LISTED_PATHS]]
        suffix = f" and {len(skipped) - len(names):,} more" if len(skipped) > len(names) else ""
        files = f"{format_count(len(skipped), 'file')} that could not be read or recognised"
        print_stderr(to_single_line(f"Skipped {files}: {', '.join(names)}{suffix}."))
