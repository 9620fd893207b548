"""Data loading and statistics shared by the benchmarks."""

import gzip
import json
import re
from pathlib import Path


def load_records(path: Path) -> list[dict]:
    with gzip.open(path, "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def write_skills(
    data_directory: Path, output_directory: Path, size: int | None = None
) -> list[str]:
    """Write `size` published skills, adding numbered copies if needed. Return their names."""
    skills = load_records(data_directory / "skills.jsonl.gz")
    names = []
    for index in range(size or len(skills)):
        copy_index, skill = divmod(index, len(skills))
        skill, suffix = skills[skill], f"-{copy_index}" if copy_index else ""
        text = skill["raw"]
        if copy_index:
            text = re.sub(r"(?m)^name:.*$", f"name: {skill['name']}{suffix}", text, count=1)
        path = output_directory / f"{skill['folder']}{suffix}" / "SKILL.md"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        names.append(skill["name"] + suffix)
    return names


def compute_percentile(values: list[float], quantile: float) -> float:
    return sorted(values)[min(int(len(values) * quantile), len(values) - 1)]
