"""Classify a prompt. It precedes any offer, so selecting episodes by it cannot bias lift."""

import re

_QUESTION = re.compile(
    r"\s*(what|why|how|where|when|which|who)\b(?! about| if| not| don.t)[^?\n]*\?\s*", re.IGNORECASE
)
_SUITE = r"(tests|suite|specs|build|ci|checks)"
_REPAIR_REQUEST = re.compile(
    rf"\b(make|get|until|so)\b[^\n]{{0,60}}\b{_SUITE}\b[^.\n]{{0,20}}\b(pass|passes|passing|green)\b"
    rf"|\b(fix|repair)( the| all| our| my| these| those| failing| broken| unit)* {_SUITE}\b"
    r"|\b(fix|repair)( the| a)? (failing|broken) test\b",
    re.IGNORECASE,
)


def is_question(prompt: str) -> bool:
    return bool(_QUESTION.fullmatch(prompt))


def requests_passing_tests(prompt: str) -> bool:
    return bool(_REPAIR_REQUEST.search(prompt))
