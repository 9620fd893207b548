"""Find skills that are loaded together and have one name or nearly identical descriptions."""

import os
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from skillcull.contracts.lint.finding import LintFinding, LintRule
from skillcull.contracts.lint.layout import LibraryLayout
from skillcull.core.config.harness_paths import get_opencode_directory
from skillcull.core.library.discovery.precedence import get_native_name
from skillcull.core.models.skill import Skill
from skillcull.core.search.text.overlap import find_overlaps
from skillcull.core.search.text.tokenizer import extract_content_words

MIN_SIMILARITY = 0.8


class _Member(NamedTuple):
    """A skill in a namespace: the skills that one agent lists, or that one collection holds."""

    name: str
    path: str
    skill: Skill


def check_duplicates(skills: list[Skill], layout: LibraryLayout) -> Iterator[LintFinding]:
    """Report each skill once for each rule, however many namespaces it is in."""
    findings: dict[tuple[LintRule, str | None], LintFinding] = {}
    compared: set[tuple[str, ...]] = set()
    for namespace in _group_by_namespace(skills, layout):
        namespace_findings = list(_check_name_conflicts(namespace))
        members = {skill.name: skill for *_, skill in namespace if skill.model_invocable}
        if tuple(members) not in compared:
            compared.add(tuple(members))
            namespace_findings += _check_near_duplicates(members)
        for finding in namespace_findings:
            findings.setdefault((finding.rule, finding.skill), finding)
    yield from findings.values()


def _group_by_namespace(skills: list[Skill], layout: LibraryLayout) -> list[list[_Member]]:
    # Cursor and OpenCode also read other agents' directories, which often hold a variant each.
    ignored = ("cursor",) if get_opencode_directory().is_dir() else ("cursor", "opencode")
    namespaces: dict[str, list[_Member]] = defaultdict(list)
    for skill in skills:
        for location in skill.locations:
            member = _Member(skill.declared_name, location.path, skill)
            namespaces[layout.get_collection(location.path)].append(member)
            for harness in location.harnesses:
                if harness not in ignored:
                    name = get_native_name(skill, location, harness)
                    namespaces[harness].append(member._replace(name=name))
    return list(namespaces.values())


def _check_name_conflicts(namespace: list[_Member]) -> Iterator[LintFinding]:
    members_by_name: dict[str, _Member] = {}
    for member in sorted(namespace, key=lambda m: (m.skill.name != m.skill.declared_name, m.path)):
        first = members_by_name.setdefault(member.name, member)
        if first.skill is not member.skill:
            message = f"The skill in {first.path} is named {first.name} too. Rename or remove one."
            file = os.path.join(member.path, member.skill.entry)
            yield LintFinding(LintRule.CONTESTED_NAME, message, file=file).with_skill(member.skill)


def _check_near_duplicates(skills_by_name: dict[str, Skill]) -> Iterator[LintFinding]:
    for overlap in find_overlaps(list(skills_by_name.values()), MIN_SIMILARITY):
        first, second = skills_by_name[overlap.first], skills_by_name[overlap.second]
        if first.declared_name == second.declared_name:
            continue
        if not _has_distinct_subject(first, second) and not _has_distinct_subject(second, first):
            message = (
                f"The description shares {overlap.similarity:.0%} of its words with that of "
                f"{first.name}. Merge the two, or say when to use which."
            )
            yield LintFinding(LintRule.NEAR_DUPLICATE, message).with_skill(second)


def _has_distinct_subject(skill: Skill, other: Skill) -> bool:
    """Return whether a word of its name distinguishes `skill`, as `aws` does in `aws-review`."""
    subject = extract_content_words(skill.declared_name) & _get_first_sentence_words(skill)
    return bool(subject - _get_first_sentence_words(other))


def _get_first_sentence_words(skill: Skill) -> set[str]:
    """Later sentences often name a related skill's subject, to redirect the agent to it."""
    return extract_content_words(skill.description.partition(". ")[0])
