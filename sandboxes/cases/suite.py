"""The cases of one source, and the steps that all formats share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields, replace
from hashlib import sha256
from pathlib import Path

from pydantic import ValidationError

from skillcull.core.errors import InvalidInputError, LimitExceededError, format_validation_error
from skillcull.core.utils.hashing import compute_digest
from skillcull.core.utils.text import to_single_line
from skillcull.sandboxes.cases.case import EvalCase

MAX_CASES = 2_000
MAX_CHECKS = 256
MAX_PROMPT_BYTES = 100_000
"""The prompt is passed in an environment variable, which Linux limits to 128 KiB."""
MAX_SUITE_BYTES = 512 * 2**20
_MAX_NAME_LENGTH = 80

CaseLoader = tuple[str, Callable[[], EvalCase]]
"""A case's declared name, and a function that loads the rest of it."""


@dataclass(frozen=True)
class CaseSuite:
    cases: list[EvalCase]
    source: Path
    skipped: dict[str, str] = field(default_factory=dict)
    """The reason for each case that cannot be run, by name."""


def build_suite(source: Path, loaders: Iterable[CaseLoader]) -> CaseSuite:
    """Call each named loader, and give its case a unique name and a digest.

    A loader that raises `InvalidInputError` skips its case.

    Raises:
        LimitExceededError: The input files of all cases exceed `MAX_SUITE_BYTES`.
    """
    suite, names, byte_count = CaseSuite([], source), set[str](), 0
    for declared_name, load_case in loaders:
        name = reserve_name(declared_name, names)
        try:
            case = replace(load_case(), name=name)
            _validate_case(case)
        except ValidationError as error:
            suite.skipped[name] = to_single_line(format_validation_error(error))
        except (InvalidInputError, OSError) as error:
            suite.skipped[name] = to_single_line(str(error))
        else:
            suite.cases.append(assign_digest(case))
            setup_files = case.setup.files if case.setup else {}
            byte_count += sum(map(len, [*case.files.values(), *setup_files.values()]))
        if byte_count > MAX_SUITE_BYTES:
            limit = f"{MAX_SUITE_BYTES >> 20} MB"
            raise LimitExceededError(f"{source}: the input files may total {limit} at most.")
    return suite


def assign_digest(case: EvalCase) -> EvalCase:
    def hash_files(files: Iterable[tuple[str, bytes]]) -> list[tuple[str, str]]:
        return sorted((path, sha256(content).hexdigest()) for path, content in files)

    excluded = ("digest", "origin", "files", "setup")
    values = [getattr(case, f.name) for f in fields(case) if f.name not in excluded]
    setup = case.setup and (case.setup.command, hash_files(case.setup.files.items()))
    digest = compute_digest(values, hash_files(case.files.items()), setup, length=64)
    return replace(case, digest=digest)


def check_case_count(count: int, source: Path) -> None:
    if count > MAX_CASES:
        raise LimitExceededError(f"{source}: there may be {MAX_CASES:,} cases at most.")


def validate_prompt(prompt: str) -> None:
    if not prompt.strip():
        raise InvalidInputError("it has no prompt")
    if "\0" in prompt:
        raise InvalidInputError("its prompt contains a NUL character")
    if len(prompt.encode()) > MAX_PROMPT_BYTES:
        raise LimitExceededError(f"its prompt exceeds {MAX_PROMPT_BYTES:,} bytes")


def _validate_case(case: EvalCase) -> None:
    validate_prompt(case.instruction)
    if len(case.checks) > MAX_CHECKS:
        raise LimitExceededError(f"it has more than {MAX_CHECKS} checks")
    if any(check.is_scored for check in case.checks):
        return
    if case.should_trigger is not None:
        raise InvalidInputError("it tests only whether the skill is read: use --triggers")
    if case.checks:
        raise InvalidInputError("all of its assertions depend on having the skill")
    raise InvalidInputError("it has no assertions and no expected output")


def reserve_name(declared_name: str, used_names: set[str]) -> str:
    base = to_single_line(declared_name).replace("/", "-")[:_MAX_NAME_LENGTH].strip(" .") or "case"
    name, number = base, 1
    while name in used_names:
        number += 1
        name = f"{base}-{number}"
    used_names.add(name)
    return name
