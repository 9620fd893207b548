"""The redactor for everything that is stored or sent. Hooks import it, so rules compile lazily."""

from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any

from skillcull.core.redaction.context_rules import find_positional_secrets
from skillcull.core.redaction.format_rules import find_formatted_secrets
from skillcull.core.redaction.label_rules import (
    find_labelled_secrets,
    is_secret_entry,
)
from skillcull.core.redaction.label_strength import PASSWORD, STRONG, classify_label
from skillcull.core.redaction.rule import MASK as MASK
from skillcull.core.redaction.rule import Span, is_random

_MAX_PASSES = 6
_NAME_KEYS = ("name", "key", "parameterkey")
_VALUE_KEYS = ("value", "parametervalue")


def redact(text: str) -> str:
    """Replace each secret by `MASK`. Idempotent, and linear in the length of `text`."""
    return _mask_until_stable(text, _find_secrets)


def redact_label(text: str) -> str:
    """Mask only likely secrets in a name or a path, so that distinct names stay distinct."""
    return _mask_until_stable(text, find_likely_secrets)


def redact_structure(value: Any, label: str = "") -> Any:
    """Redact nested JSON. A key such as `password`, given as `label`, marks its value as secret."""
    if isinstance(value, str):
        return MASK if label and is_secret_entry(label, value) else redact(value)
    if isinstance(value, dict):
        return _redact_mapping(value)
    if isinstance(value, list):
        return [redact_structure(item, label) for item in _redact_arguments(value)]
    is_numeric_password = type(value) is int and classify_label(label[-100:]) == PASSWORD
    return MASK if is_numeric_password and value > 999 else value


def find_likely_secrets(text: str) -> list[Span]:
    """Return the spans with a vendor's format, or with an explicit context and a random value."""
    if len(text) < 16:
        return []
    lowered = _to_lower_case(text)
    in_context = chain(
        find_positional_secrets(text, lowered), find_labelled_secrets(text, lowered, STRONG)
    )
    random_spans = ((start, end) for start, end in in_context if is_random(text[start:end]))
    return _merge_spans(chain(find_formatted_secrets(text, lowered), random_spans))


def may_be_same_text(first: str, second: str) -> bool:
    """Whether two texts can be redactions of one original, perhaps by different rule versions."""
    if MASK not in first:
        first, second = second, first
    if MASK not in first:
        return first == second
    head, *middle, tail = first.split(MASK)
    if MASK in second:
        other_head, *_, other_tail = second.split(MASK)
        return (head.startswith(other_head) or other_head.startswith(head)) and (
            tail.endswith(other_tail) or other_tail.endswith(tail)
        )
    position = len(head)
    for part in middle:
        if (position := second.find(part, position)) < 0:
            return False
        position += len(part)
    return second.startswith(head) and second.endswith(tail, position)


def _find_secrets(text: str) -> list[Span]:
    lowered = _to_lower_case(text)
    finders = (find_formatted_secrets, find_positional_secrets, find_labelled_secrets)
    return _merge_spans(span for find in finders for span in find(text, lowered))


def _to_lower_case(text: str) -> str:
    """Preserve offsets: İ is the only character whose lower case is longer."""
    return text.replace("İ", "i").lower()


def _merge_spans(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def _mask_until_stable(text: str, find_spans: Callable[[str], list[Span]]) -> str:
    """Masking one value can expose another. A text that never stabilizes is masked entirely."""
    for _ in range(_MAX_PASSES):
        if (masked := _mask_spans(text, find_spans(text))) == text:
            return text
        text = masked
    return MASK


def _mask_spans(text: str, spans: Iterable[Span]) -> str:
    parts, position = [], 0
    for start, end in spans:
        parts.append(text[position:start])
        position = end
    return MASK.join([*parts, text[position:]])


def _redact_mapping(mapping: dict[Any, Any]) -> dict[Any, Any]:
    """In `{"name": "DB_PASSWORD", "value": ...}`, the label of the value is the name."""
    name = next((v for k, v in mapping.items() if str(k).lower() in _NAME_KEYS), None)
    redacted = {}
    for key, item in mapping.items():
        label = name if isinstance(name, str) and str(key).lower() in _VALUE_KEYS else str(key)
        if label.lower() in ("cookie", "set-cookie", "authorization") and isinstance(item, str):
            item = redact(f"{label}: {item}").removeprefix(f"{label}: ")
        redacted[redact(key) if isinstance(key, str) else key] = redact_structure(item, label)
    return redacted


def _redact_arguments(items: list[Any]) -> list[Any]:
    """In a command's argument list, an option marks the next item as secret."""
    if not all(isinstance(item, str) for item in items) or not any(i[:1] == "-" for i in items):
        return items
    spans = _find_secrets(" ".join(items))[::-1]
    redacted, offset = [], 0
    for item in items:
        item_spans, item_end = [], offset + len(item)
        while spans and spans[-1][0] < item_end:
            start, end = spans[-1]
            item_spans.append((max(start - offset, 0), min(end, item_end) - offset))
            if end > item_end + 1:  # it continues in the next item
                break
            spans.pop()
        redacted.append(_mask_spans(item, item_spans))
        offset = item_end + 1
    return redacted
