"""Evaluate the checks of a case that need no model."""

import posixpath
from collections.abc import Iterable
from itertools import islice

import regex

from skillcull.core.utils.text import decode_text, format_count
from skillcull.sandboxes.backends.protocol import Sandbox
from skillcull.sandboxes.cases.checks import (
    FileCheck,
    RegexCheck,
    ScriptCheck,
    ToolOrderCheck,
    ToolUseCheck,
)
from skillcull.sandboxes.errors import VerifierError
from skillcull.sandboxes.graders.grade import CheckOutcome
from skillcull.sandboxes.graders.run_output import RunOutput
from skillcull.sandboxes.graders.tool_calls import normalize_tool_name

REGEX_TIMEOUT_SECONDS = 5.0

OutputCheck = RegexCheck | FileCheck | ToolUseCheck | ToolOrderCheck

_GLOB_TOKENS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def evaluate_check(check: OutputCheck, output: RunOutput) -> CheckOutcome:
    """Raises `VerifierError` if the check's pattern is invalid or exceeds its timeout."""
    try:
        match check:
            case RegexCheck():
                return _evaluate_regex(check, output)
            case FileCheck():
                return _evaluate_file(check, output)
            case ToolUseCheck():
                return _evaluate_tool_use(check, output)
            case ToolOrderCheck():
                return _evaluate_tool_order(check, output)
    except regex.error as error:
        raise VerifierError(f"The pattern of the check {check.name} is invalid: {error}") from None
    except TimeoutError:
        raise VerifierError(
            f"The pattern of the check {check.name} exceeded its timeout of "
            f"{REGEX_TIMEOUT_SECONDS:g} seconds. Simplify its nested repetitions."
        ) from None


def run_script_check(check: ScriptCheck, sandbox: Sandbox) -> tuple[CheckOutcome, str]:
    """Return the outcome and the script's output. A timeout fails: the agent's code may hang."""
    if check.files:
        sandbox.write_files(check.files)
    result = sandbox.run_command(check.command, check.timeout_seconds)
    return CheckOutcome(result.exit_code == 0, f"It {result.exit_description}."), result.output


def _search(pattern: str, text: str) -> bool:
    return _count_matches(pattern, text, limit=1) > 0


def _count_matches(pattern: str, text: str, limit: int) -> int:
    matches = regex.finditer(pattern, text, timeout=REGEX_TIMEOUT_SECONDS, concurrent=True)
    return sum(1 for _ in islice(matches, limit))


def _match_glob(glob: str, paths: Iterable[str]) -> list[str]:
    pattern = r"\A" + _translate_glob(glob.removeprefix("./")) + r"\Z"
    return [path for path in paths if _search(pattern, path)]


def _translate_glob(glob: str) -> str:
    def translate_token(token: "regex.Match[str]") -> str:
        if token[1]:
            return f"(?:{'|'.join(map(_translate_glob, token[1].split(',')))})"
        return _GLOB_TOKENS.get(token[0]) or regex.escape(token[0])

    return regex.sub(r"(?s)\{([^{},]*,[^{}]*)\}|\*\*/|\*\*|.", translate_token, glob)


def _evaluate_regex(check: RegexCheck, output: RunOutput) -> CheckOutcome:
    files = output.final_files
    if check.path:
        if (path := posixpath.normpath(check.path)) not in files:
            return CheckOutcome(False, f"{path} does not exist.")
        target, texts = path, [decode_text(files[path])]
    elif check.glob:
        target, texts = check.glob, [decode_text(files[p]) for p in _match_glob(check.glob, files)]
    else:
        target, text = {
            "message": ("the final message", output.final_message),
            "trace": ("the trace", output.trace),
            "created-paths": ("the created paths", "\n".join(output.created_paths)),
        }[check.target]
        texts = [text]
    if check.match_count is None:
        is_found = any(_search(check.pattern, text) for text in texts)
        detail = f"{'A' if is_found else 'No'} match in {target}."
        return CheckOutcome(is_found == check.must_match, detail)
    expected = check.match_count
    count = sum(_count_matches(check.pattern, text, expected + 1) for text in texts)
    actual = "more" if count > expected else count
    return CheckOutcome(
        count == expected, f"Matches in {target}: expected {expected}, found {actual}."
    )


def _evaluate_file(check: FileCheck, output: RunOutput) -> CheckOutcome:
    paths = output.created_paths if check.is_created_only else output.final_files
    matches = _match_glob(check.glob, paths)
    kind = "created file" if check.is_created_only else "file"
    detail = f"{matches[0]} matches." if matches else f"No {kind} matches {check.glob}."
    return CheckOutcome(bool(matches) == check.must_exist, detail)


def _find_calls(output: RunOutput, tool: str, input_pattern: str | None) -> list[int]:
    return [
        index
        for index, call in enumerate(output.tool_calls)
        if call.tool == normalize_tool_name(tool)
        and (not input_pattern or _search(input_pattern, call.input_json))
    ]


def _evaluate_tool_use(check: ToolUseCheck, output: RunOutput) -> CheckOutcome:
    count = len(_find_calls(output, check.tool, check.input_pattern))
    passed = check.min_count <= count and (check.max_count is None or count <= check.max_count)
    return CheckOutcome(passed, f"{format_count(count, 'matching call')} of {check.tool}.")


def _evaluate_tool_order(check: ToolOrderCheck, output: RunOutput) -> CheckOutcome:
    before = _find_calls(output, check.before, check.before_input_pattern)
    after = _find_calls(output, check.after, check.after_input_pattern)
    if not before or not after:
        return CheckOutcome(
            False, f"No matching call of {check.after if before else check.before}."
        )
    passed = before[0] < after[0]
    return CheckOutcome(passed, f"{check.before if passed else check.after} was called first.")
