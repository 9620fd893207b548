"""Measure the precision and recall of duplicate detection on published skills.

    python benchmarks/duplicates.py DATA_DIRECTORY [CLONE_DIRECTORY ...]

The rules were tuned on the skills of DATA_DIRECTORY (`dev`). A `test` pair has a skill from one of
the clones, which were first read after tuning. Name each clone's directory OWNER+REPOSITORY.

`labels/duplicates.tsv` is model-labelled: 1 if both skills do the same job on the same subject.
Proposed pairs without a label are printed.
"""

import csv
import random
import sys
import tempfile
from dataclasses import replace
from itertools import combinations
from pathlib import Path

from common import write_skills

from skillcull.core.config.home import Home
from skillcull.core.config.settings import SearchSettings
from skillcull.core.library.skill_library import SkillLibrary
from skillcull.core.search.retrieval.embedding import fetch_model_files, load_encoder
from skillcull.core.search.text.overlap import find_overlaps
from skillcull.shadow.usage.duplicates.clusters import compute_clusters
from skillcull.shadow.usage.duplicates.features import compute_pair_features
from skillcull.shadow.usage.duplicates.profile import SkillProfile, build_profile
from skillcull.shadow.usage.duplicates.rules import is_close_duplicate

LABELS_PATH = Path(__file__).parent / "labels" / "duplicates.tsv"
LIBRARY_COUNT = 200
TUNED_FAMILIES = [
    "tdd-guide tdd-workflow test-driven-development",
    "commit-message-storyteller conventional-commit git-commit",
    "debug debugging-strategies systematic-debugging",
    "code-review-excellence code-reviewer pr-review-expert",
]
OTHER_FAMILIES = [
    "adr-authoring architecture architecture-decision-records"
    " create-architectural-decision-record develop-adr",
    "breakdown-feature-prd deliver-prd prd",
    "python-testing python-testing-patterns testing-python",
    "accessibility accessibility-compliance web-accessibility",
    "mcp-builder mcp-server-builder mcp-server-patterns",
    "git-worktree-manager using-git-worktrees",
    "incident-postmortem postmortem-writing",
    "database-migration database-migrations",
    "api-design api-design-principles",
    "prompt-engineering-patterns senior-prompt-engineer",
    "e2e-testing e2e-testing-patterns",
]

Pair = tuple[str, str]


def list_pairs(groups) -> list[Pair]:
    return [pair for names in groups for pair in combinations(sorted(names), 2)]


def get_split(pair: Pair) -> str:
    return "test" if any(":" in name for name in pair) else "dev"


def print_precision(title: str, pairs: set[Pair], labels: dict[Pair, bool]) -> None:
    for split in ("dev", "test"):
        values = [labels[pair] for pair in pairs if get_split(pair) == split and pair in labels]
        print(f"  {title}, {split}: {sum(values)} of {len(values)} pairs are duplicates")
    for pair in sorted(pairs - labels.keys()):
        print("    unlabelled:", *pair, sep="\t")


def print_recall(pairs: set[Pair]) -> None:
    for title, families in (("tuned", TUNED_FAMILIES), ("other", OTHER_FAMILIES)):
        family_pairs = [set(list_pairs([family.split()])) for family in families]
        expected = set().union(*family_pairs)
        found_count = sum(bool(family & pairs) for family in family_pairs)
        print(
            f"  Recall, {title} families: {len(expected & pairs)} of {len(expected)} pairs,"
            f" a group in {found_count} of {len(families)} families"
        )


def load_skills(root: Path, prefix: str = "") -> tuple[list[SkillProfile], dict]:
    """Return the profiles, and the embeddings by name, of the skills under `root`."""
    with (
        tempfile.TemporaryDirectory() as home,
        SkillLibrary(Home(Path(home)), Path(home), [root.resolve()]) as library,
    ):
        skills = [s for s in library.refresh().list_skills() if s.name == s.declared_name]
        profiles = [
            build_profile(replace(skill, name=prefix + skill.name), library.read_skill_text(skill))
            for skill in skills
        ]
        embeddings = library.load_embeddings(
            library.list_names(), lambda: load_encoder(fetch_model_files(SearchSettings()))
        )
    return profiles, {prefix + name: vector for name, vector in embeddings.items()}


def main(data_directory: Path, *clone_directories: Path) -> None:
    with LABELS_PATH.open(encoding="utf-8") as file:
        labels = {(row[0], row[1]): row[2] == "1" for row in csv.reader(file, delimiter="\t")}
    with tempfile.TemporaryDirectory() as directory:
        write_skills(data_directory, Path(directory))
        profiles, embeddings = load_skills(Path(directory))
    skills = [profile.skill for profile in profiles]
    for clone in clone_directories:
        clone_profiles, clone_embeddings = load_skills(clone, f"{clone.name}:")
        profiles += clone_profiles
        embeddings |= clone_embeddings
    print(f"{len(skills)} dev skills, {len(profiles) - len(skills)} test skills")
    profiles_by_name = {profile.skill.name: profile for profile in profiles}

    def is_close(pair: Pair) -> bool:
        return is_close_duplicate(compute_pair_features(*map(profiles_by_name.get, pair)))

    print("Overlap of descriptions")
    print_recall(set(list_pairs(overlap[:2] for overlap in find_overlaps(skills))))
    for title, vectors in (("Words alone", {}), ("With embeddings", embeddings)):

        def find_pairs(members: list, vectors: dict = vectors) -> set[Pair]:
            clusters = compute_clusters(members, lambda _: vectors)
            return set(list_pairs(cluster.names for cluster in clusters))

        print(title)
        pairs = find_pairs(profiles)
        print_precision("All skills", pairs, labels)
        print_precision("Close duplicates", set(filter(is_close, pairs)), labels)
        print_recall(find_pairs(profiles[: len(skills)]))
        generator, sampled_pairs = random.Random(0), set()
        for _ in range(LIBRARY_COUNT):
            sampled_pairs |= find_pairs(generator.sample(profiles, generator.randint(50, 200)))
        print_precision("Libraries of 50 to 200", sampled_pairs, labels)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
