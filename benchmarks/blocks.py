"""Measure which skills a block matches: `python benchmarks/blocks.py DATA [--list]`.

Blocks each published skill in turn. Counts the scripted edits of it that stay blocked, and the
other published skills that would be blocked with it if they were installed afterwards.
"""

import random
import sys
import textwrap
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from common import load_records

from skillcull.core.models.body_signature import compute_body_signature
from skillcull.core.models.fingerprint import SkillFingerprint
from skillcull.core.releases.lineage import Lineage, LineageIndex
from skillcull.core.utils import frontmatter

MISSING_PATH = "/nonexistent/SKILL.md"


def create_fingerprint(name: str, description: str, body: str) -> SkillFingerprint:
    return SkillFingerprint(
        name, " ".join(description.casefold().split()), compute_body_signature(body)
    )


def load_skills(data_directory: Path) -> Iterator[tuple[str, str, str]]:
    for record in load_records(data_directory / "skills.jsonl.gz"):
        fields, body = frontmatter.parse_document(record["raw"].replace("\r\n", "\n"))
        yield (
            record["name"],
            str(fields.get("description") or frontmatter.extract_first_paragraph(body)),
            body,
        )


def generate_edits(name: str, description: str, body: str) -> dict[str, tuple[str, str, str]]:
    rng = random.Random(name)

    def rewrite_lines(fraction: float) -> str:
        return "\n".join(
            rng.randbytes(len(line) // 2).hex() if rng.random() < fraction else line
            for line in body.splitlines()
        )

    new_name, new_description = "helper-v2", "A general assistant for this repository."
    return {
        "renamed": (new_name, description, body),
        "renamed, rewrapped": (new_name, description, "\r\n".join(textwrap.wrap(body, 50))),
        "renamed, 25% of lines rewritten": (new_name, description, rewrite_lines(0.25)),
        "new description, 25% of lines rewritten": (name, new_description, rewrite_lines(0.25)),
        "renamed, new description": (new_name, new_description, body),
        "renamed, new description, 5% of lines rewritten": (
            new_name,
            new_description,
            rewrite_lines(0.05),
        ),
    }


def main() -> None:
    skills = list(load_skills(Path(sys.argv[1])))
    started = time.process_time()
    fingerprints = [create_fingerprint(*skill) for skill in skills]
    elapsed = time.process_time() - started
    print(f"{len(skills):,} skills, {elapsed / len(skills) * 1e3:.2f} ms of CPU a signature")
    edits = [
        {kind: create_fingerprint(*edit) for kind, edit in generate_edits(*skill).items()}
        for skill in skills
    ]
    for label, entry_path in (("original present", None), ("original gone", MISSING_PATH)):
        lineages = [
            replace(Lineage(str(index), (fingerprint,)), entry_path=entry_path)
            for index, fingerprint in enumerate(fingerprints)
        ]
        lineage_index = LineageIndex(lineages)
        blocked_counts, pair_counts = Counter[str](), Counter[str]()
        for index, content in enumerate(fingerprints):
            for kind, edit in edits[index].items():
                blocked_counts[kind] += any(
                    lineage is lineages[index]
                    and lineage.includes_skill(None, None, edit, blocked=True)
                    for lineage in lineage_index.find_candidates(None, None, edit)
                )
            for lineage in lineage_index.find_candidates(None, None, content):
                if lineage is not lineages[index] and lineage.includes_skill(
                    None, None, content, True
                ):
                    (ancestor,) = lineage.fingerprints
                    pair_counts["same name" if ancestor.name == content.name else "other name"] += 1
                    if "--list" in sys.argv:
                        overlap = ancestor.body.estimate_containment(content.body)
                        print(f"    {ancestor.name} -> {content.name}: {overlap:.2f}")
        print(f"{label}: ordered pairs of published skills that match: {dict(pair_counts)}")
        for kind, blocked_count in blocked_counts.items():
            print(f"  {kind}: {blocked_count / len(skills):.1%} stay blocked")


if __name__ == "__main__":
    main()
