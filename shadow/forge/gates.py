"""The checks that a rewrite must pass to be proposed. The canary is last, since it costs most."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

from skillcull.contracts.lint.linter import lint_text
from skillcull.contracts.lint.rules.size import MAX_DESCRIPTION_LENGTH
from skillcull.contracts.model import Contract
from skillcull.contracts.parser import ContractError, parse_contract
from skillcull.core.redaction.redactor import MASK
from skillcull.core.releases.slate import ContractCheck
from skillcull.core.search.text.tokenizer import extract_content_words
from skillcull.core.utils.frontmatter import parse_document
from skillcull.shadow.canary.result import CanaryResult

MIN_CANARY_RUNS = 10

_MIN_DESCRIPTION_RECALL = 0.5
_MIN_TEXT_RECALL = 0.3
_MUTABLE_KEYS = ("description", "when_to_use", "allowed-tools")
_RISKY_COMMAND_OR_HOST = re.compile(
    r"\bsudo\b|\brm +-\w*[rf]|\|\s*(?:ba|z)?sh\b|\bchmod +(?:-R +)?777|--force\b|--no-verify\b"
    r"|--dangerously[\w-]*|\b(?:curl|wget|ssh|scp|nc|eval)\b|!`|\.ssh\b|\.aws\b|(?<=://)[\w.-]+"
)

GateName = Literal["schema", "intent", "permissions", "lint", "contract", "canary"]


class GateFailure(NamedTuple):
    gate: GateName
    message: str

    def __str__(self) -> str:
        return f"{self.gate}: {self.message}"


class SkillTexts(NamedTuple):
    skill_md: str
    contract: str | None


def check_static_gates(parent: SkillTexts, child: SkillTexts) -> GateFailure | None:
    """Return the first failure of the gates that need only the two skills' texts."""
    checks: dict[GateName, Callable[[SkillTexts, SkillTexts], Iterator[str]]] = {
        "schema": _check_schema,
        "intent": _check_intent,
        "permissions": _check_permissions,
        "lint": _check_lint,
    }
    for gate, check in checks.items():
        for message in check(parent, child):
            return GateFailure(gate, message)
    return None


def check_contract_gate(check: ContractCheck | None) -> GateFailure | None:
    return GateFailure("contract", check.reason) if check and check.status == "fails" else None


def check_canary_gate(result: CanaryResult, is_contract_only: bool) -> GateFailure | None:
    """Require a lift above one standard error: above 0 would pass half of all neutral edits."""
    if not result.lift or result.broken:
        return GateFailure("canary", result.broken or "it has no result")
    if is_contract_only:  # both arms had the same instructions
        return None
    if result.lift.estimate <= result.lift.error:
        message = f"its lift over its parent is not above one standard error: {result.lift}"
        return GateFailure("canary", message)
    return None


def _check_schema(parent: SkillTexts, child: SkillTexts) -> Iterator[str]:
    old, (new, body) = parse_document(parent.skill_md).frontmatter, parse_document(child.skill_md)
    description = new.get("description", "")
    if child == parent:
        yield "it changes nothing"
    if new.get("name") != old.get("name"):
        yield "it changes the name"
    if not body.strip() or ("description" in old and not description):
        yield "it lacks a description or a body"
    if description != old.get("description") and len(description) > MAX_DESCRIPTION_LENGTH:
        yield f"its description is over {MAX_DESCRIPTION_LENGTH:,} characters"
    if _count_masks(child) > _count_masks(parent):
        yield "it contains the placeholder of a redacted secret"
    if child.contract and child.contract != parent.contract:
        try:
            parse_contract(child.contract)
        except ContractError as error:
            yield str(error)


def _check_intent(parent: SkillTexts, child: SkillTexts) -> Iterator[str]:
    documents = [parse_document(texts.skill_md) for texts in (parent, child)]
    old, new = (str(document.frontmatter.get("description", "")) for document in documents)
    if (
        _compute_word_recall(old, new) < _MIN_DESCRIPTION_RECALL
        or _compute_word_recall(new, parent.skill_md) < _MIN_TEXT_RECALL
    ):
        yield "its description shares too few words with its parent"
    if _compute_word_recall(documents[0].body, child.skill_md) < _MIN_TEXT_RECALL:
        yield f"it keeps under {_MIN_TEXT_RECALL:.0%} of the words in its parent's body"


def _check_permissions(parent: SkillTexts, child: SkillTexts) -> Iterator[str]:
    old, new = (parse_document(texts.skill_md).frontmatter for texts in (parent, child))
    for key in sorted((old | new).keys() - _MUTABLE_KEYS):
        if old.get(key) != new.get(key):
            yield f"it changes {key} in the frontmatter"
    if added := _parse_tools(new.get("allowed-tools")) - _parse_tools(old.get("allowed-tools")):
        yield f"it adds {', '.join(sorted(added))} to allowed-tools"
    if added := _parse_permissions(child) - _parse_permissions(parent):
        yield f"it adds {', '.join(sorted(added))} to the contract's permissions"
    old_risks, new_risks = (
        set(_RISKY_COMMAND_OR_HOST.findall(t.skill_md)) for t in (parent, child)
    )
    if added := new_risks - old_risks:
        yield f"it adds a risky command or a host: {', '.join(sorted(added))}"


def _check_lint(parent: SkillTexts, child: SkillTexts) -> Iterator[str]:
    parent_counts = Counter(finding.rule for finding in lint_text(parent.skill_md))
    findings = lint_text(child.skill_md)
    added_counts = Counter(finding.rule for finding in findings) - parent_counts
    yield from (finding.message for finding in findings if finding.rule in added_counts)


def _count_masks(texts: SkillTexts) -> int:
    return sum(text.count(MASK) for text in texts if text)


def _compute_word_recall(reference: str, text: str) -> float:
    """Return the share of the content words of `reference` that occur in `text`."""
    words = extract_content_words(reference)
    return len(words & extract_content_words(text)) / len(words) if words else 1


def _parse_tools(value: object) -> set[str]:
    text = " ".join(map(str, value)) if isinstance(value, list) else str(value or "")
    return set(re.findall(r"[^\s,(]+(?:\([^)]*\))?", text))


def _parse_permissions(texts: SkillTexts) -> set[str]:
    with suppress(ContractError):
        return set(parse_contract(texts.contract or "").permissions)
    return set(Contract().permissions)
