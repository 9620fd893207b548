"""Run the lint rules on the text of one `SKILL.md`, or on a whole library."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from skillcull.contracts.evaluator import ContractEvaluator
from skillcull.contracts.lint.finding import LintFinding, LintRule
from skillcull.contracts.lint.layout import LibraryLayout, is_documentation_file, is_test_file
from skillcull.contracts.lint.reference_resolver import ReferenceResolver
from skillcull.contracts.lint.rules.content import check_content
from skillcull.contracts.lint.rules.duplicates import check_duplicates
from skillcull.contracts.lint.rules.frontmatter import check_entry_file, check_frontmatter
from skillcull.contracts.lint.rules.hidden_text import check_bundled_text, check_hidden_text
from skillcull.contracts.lint.rules.references import check_references
from skillcull.contracts.lint.rules.secrets import check_secrets
from skillcull.contracts.lint.rules.size import check_size
from skillcull.contracts.lint.rules.skipped_files import check_skipped_files
from skillcull.contracts.lint.suppression import filter_suppressed
from skillcull.contracts.lint.targets import get_root_directories
from skillcull.core.config.harness_paths import find_project_root
from skillcull.core.library.skill_library import SkillLibrary
from skillcull.core.models.skill import Skill
from skillcull.core.utils.frontmatter import parse_document, split_frontmatter
from skillcull.core.utils.text import decode_text, is_binary

logger = logging.getLogger(__name__)


def lint_text(text: str) -> list[LintFinding]:
    """Run the rules that need only the text of a `SKILL.md`."""
    return [*check_frontmatter(text), *_lint_document(text, *parse_document(text))]


def lint_library(library: SkillLibrary, evaluator: ContractEvaluator) -> list[LintFinding]:
    """Run every rule on every skill. Return the findings sorted by file and line."""
    all_skills = library.list_skills()
    layout = LibraryLayout(all_skills, get_root_directories(library))
    project = find_project_root(library.project)
    samples = {
        skill.name
        for skill in all_skills
        if layout.is_sample(Path(skill.directory)) or layout.is_document(skill)
    }
    findings = [
        *check_skipped_files(library.list_diagnostics(), layout),
        *check_duplicates([skill for skill in all_skills if skill.name not in samples], layout),
    ]
    for skill in all_skills:
        if skill.name in samples:
            skill_findings = list(_lint_files(library, skill, skill.files, is_sample=True))
        else:
            skill_findings = [
                *_lint_entry_file(library, skill, ReferenceResolver(skill, layout, project)),
                *_lint_files(library, skill, skill.bundled_files),
                *_check_contract(evaluator, skill),
            ]
        findings += [finding.with_skill(skill) for finding in skill_findings]
    logger.debug("Linted %d skills: %d findings", len(all_skills), len(findings))
    return sorted(findings, key=lambda finding: (finding.file or "", finding.line))


def _lint_document(text: str, fields: Mapping[str, Any], body: str) -> list[LintFinding]:
    return [
        *check_content(text, fields, body),
        *check_size(fields, body),
        *check_hidden_text(text),
        *check_secrets(text),
    ]


def _lint_entry_file(
    library: SkillLibrary, skill: Skill, resolver: ReferenceResolver
) -> Iterator[LintFinding]:
    content = library.read_file(skill, skill.entry)
    text = decode_text(content, skill.encoding)
    body = split_frontmatter(text)[1] if skill.frontmatter else text
    yield from check_entry_file(skill.entry, content)
    is_claude_only = all(set(loc.harnesses) == {"claude-code"} for loc in skill.locations)
    findings = (
        *check_frontmatter(text, is_claude_only),
        *_lint_document(text, skill.frontmatter, body),
        *check_references(text, resolver),
    )
    yield from filter_suppressed(findings, text)


def _lint_files(
    library: SkillLibrary, skill: Skill, paths: Iterable[str], is_sample: bool = False
) -> Iterator[LintFinding]:
    for path in paths:
        content = library.read_file(skill, path)
        if is_binary(content) or (content.startswith(b"%PDF-") and path.endswith(".pdf")):
            continue
        text = decode_text(content)
        is_example = is_sample or "examples/" in path
        # Tests hold look-alikes of credentials on purpose.
        is_test = is_test_file(path)
        secrets = () if is_test else check_secrets(text, is_example or is_documentation_file(path))
        findings = (*check_bundled_text(path, text, is_example or is_test), *secrets)
        for finding in filter_suppressed(findings, text):
            yield finding._replace(file=path)


def _check_contract(evaluator: ContractEvaluator, skill: Skill) -> Iterator[LintFinding]:
    if diagnostic := evaluator.get_diagnostic(skill):
        error = f"{diagnostic.key}: {diagnostic.message}" if diagnostic.key else diagnostic.message
        message = f"{error.rstrip('.')}. The contract is ignored until this is corrected."
        yield LintFinding(
            LintRule.BROKEN_CONTRACT, message, diagnostic.line or 1, str(diagnostic.file)
        )
    # Frontmatter requirements say where a skill applies, so an unmet one is no defect.
    elif (
        evaluator.has_contract(skill)
        and (result := evaluator.evaluate_skill(skill))
        and result.status == "fails"
    ):
        message = f"Not offered here: {result.reason.rstrip('.')}. Meet the contract, or relax it."
        yield LintFinding(LintRule.FAILING_CONTRACT, message)
