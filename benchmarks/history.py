"""Measure transcript import throughput: `uv run python benchmarks/history.py DIRECTORY`.

The JSON Lines transcripts in DIRECTORY are copied with new ids until they total --megabytes.
"""

import argparse
import os
import re
import statistics
import tempfile
import time
from itertools import count
from pathlib import Path

from skillcull.core.config.home import Home
from skillcull.core.ledger.database import Ledger
from skillcull.plugin.importer.pipeline import (
    TranscriptImportResult,
    import_transcripts,
    is_transcript,
)

UUID_START = re.compile(r"[0-9a-f]{8}(?=-[0-9a-f]{4}-[0-9a-f]{4}-)")
RUN_COUNT = 3


def replicate_transcripts(
    directory: Path, temp_directory: Path, remaining_bytes: int
) -> list[Path]:
    originals = {
        str(path.relative_to(directory)): path.read_text("utf-8")
        for path in sorted(directory.rglob("*.jsonl"))
        if is_transcript(path)
    }
    if not originals:
        raise SystemExit(f"{directory} has no JSON Lines transcripts.")
    copies = []
    for copy_index in count():
        for name, content in originals.items():
            copy = temp_directory / str(copy_index) / UUID_START.sub(f"{copy_index:08x}", name)
            copy.parent.mkdir(parents=True, exist_ok=True)
            remaining_bytes -= copy.write_bytes(
                UUID_START.sub(f"{copy_index:08x}", content).encode()
            )
            copies.append(copy)
        if remaining_bytes <= 0:
            break
    return copies


def time_import(paths: list[Path], home: Path) -> tuple[float, TranscriptImportResult]:
    os.environ["SKILLCULL_HOME"] = str(home)
    with Ledger(Home.locate()) as ledger:
        start = time.perf_counter()
        summary = import_transcripts(ledger, paths)
        return time.perf_counter() - start, summary


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--megabytes", type=int, default=200)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        temp_directory = Path(name)
        os.environ["SKILLCULL_SKILLS"] = str(temp_directory / "no-skills")
        paths = replicate_transcripts(
            options.directory, temp_directory / "transcripts", options.megabytes * 10**6
        )
        megabytes = sum(path.stat().st_size for path in paths) / 10**6
        runs = [time_import(paths, temp_directory / f"home-{run}") for run in range(RUN_COUNT)]
        repeat_seconds, _ = time_import(paths, temp_directory / "home-0")
    speeds = sorted(megabytes / seconds for seconds, _ in runs)
    print(f"{megabytes:.0f} MB in {len(paths)} files: {runs[0][1]}")
    print(f"{statistics.median(speeds):.0f} MB/s (from {speeds[0]:.0f} to {speeds[-1]:.0f})")
    print(f"Repeated import of unchanged files: {repeat_seconds:.2f} s")


if __name__ == "__main__":
    main()
