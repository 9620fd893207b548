"""Redact an episode in plain JSON form, for hooks, where importing pydantic is too slow."""

from collections.abc import Mapping
from typing import Any

from skillcull.core.redaction.redactor import redact, redact_label, redact_structure

TEXT_FIELDS = ("task", "ungraded_reason", "excluded", "note")
LABEL_FIELDS = ("task_id", "task_type", "harness", "model", "branch", "file")
_LIST_FIELDS = ("offers", "reads", "outcomes")


def redact_fields(record: Mapping[str, Any]) -> dict[str, Any]:
    """Redact an episode, offer, read or outcome. Ids and names are keys, so they are unchanged."""
    return {name: redact_field(name, value) for name, value in record.items()}


def redact_field(name: str, value: Any) -> Any:
    if name in TEXT_FIELDS and isinstance(value, str):
        return redact(value)
    if name in LABEL_FIELDS and isinstance(value, str):
        return redact_label(value)
    if name in _LIST_FIELDS and isinstance(value, list):
        return [redact_fields(item) if isinstance(item, dict) else item for item in value]
    return redact_structure(value) if name == "extra" else value
