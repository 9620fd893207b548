"""Draft a contract from a skill's code.

A false requirement hides the skill, so uncertain ones are omitted.
"""

import re
from pathlib import PurePosixPath

import yaml

from skillcull.contracts.lint import shell_analysis
from skillcull.core.library.skill_library import SkillLibrary
from skillcull.core.models.skill import Skill
from skillcull.core.utils.markdown import find_code_blocks
from skillcull.core.utils.text import decode_text

_INTERPRETERS = {".py": "python3", ".js": "node", ".mjs": "node", ".rb": "ruby"}
_PYTHON_ENVIRON_LOOKUP = re.compile(r"""os\.environ\[["']([A-Z][A-Z0-9_]+)["']\](?! *=[^=])""")

_STANDARD_PROGRAMS = re.compile(
    r"alias|awk|basename|bash|break|case|cat|cd|chmod|chown|cmp|comm|command|continue|cp|cut|date"
    r"|declare|df|diff|dirname|done|du|echo|esac|eval|exit|export|false|fi|find|for|function"
    r"|getopts|grep|gzip|head|hostname|id|kill|ln|local|ls|mkdir|mktemp|mv|popd|printenv|printf|ps"
    r"|pushd|pwd|read|readonly|realpath|return|rm|rmdir|sed|seq|set|sh|shift|shopt|sleep|sort"
    r"|source|stat|tail|tar|tee|test|touch|tr|trap|true|type|umask|uname|uniq|unset|wait|wc|which"
    r"|whoami|xargs"
)
# Skills list these as alternatives, one per operating system.
_PLATFORM_ALTERNATIVES = re.compile(
    r"apk|apt|apt-get|brew|choco|dnf|open|pacman|start|winget|xdg-open|yum"
)
_STANDARD_VARIABLES = re.compile(
    r"ARGUMENTS|EDITOR|HOME|HOSTNAME|IFS|LANG|LINENO|OSTYPE|PATH|PWD|RANDOM|SECONDS|SHELL|TMPDIR"
    r"|E?UID|USER|(BASH|CLAUDE|XDG|SKILL)_\w+"
)
_SYSTEM_SPECIFIC_PROGRAMS = {
    "macos": {"osascript", "pbcopy", "pbpaste", "launchctl", "sips", "xcodebuild", "xcrun"},
    "linux": {"systemctl", "journalctl", "xclip", "xdotool"},
}


def draft_contract(library: SkillLibrary, skill: Skill) -> str | None:
    """Return the text of a `contract.yaml`, or None if no requirement is detected."""
    script = _extract_shell_code(library.read_skill_text(skill))
    programs, variables = set(), set()
    for path in skill.bundled_files:
        suffix = PurePosixPath(path).suffix
        if suffix in (".sh", ".bash"):
            script += "\n" + decode_text(library.read_file(skill, path))
        elif suffix in _INTERPRETERS and path.startswith("scripts/"):
            programs.add(_INTERPRETERS[suffix])
            variables.update(
                _PYTHON_ENVIRON_LOOKUP.findall(decode_text(library.read_file(skill, path)))
            )
    return _format_contract(
        programs | shell_analysis.find_required_programs(script),
        variables | shell_analysis.find_required_variables(script),
    )


def _extract_shell_code(text: str) -> str:
    """Concatenate the shell blocks, and the `$ ` prompt lines of console blocks."""
    return "\n".join(
        line
        for block in find_code_blocks(text)
        for line in block.text.splitlines()
        if block.language in shell_analysis.SHELL_LANGUAGES
        or (block.language == "console" and line.startswith("$ "))
    )


def _format_contract(programs: set[str], variables: set[str]) -> str | None:
    systems = [
        system for system, specific in _SYSTEM_SPECIFIC_PROGRAMS.items() if specific & programs
    ]
    if len(systems) > 1:  # the skill supports several systems
        programs, systems = programs.difference(*_SYSTEM_SPECIFIC_PROGRAMS.values()), []
    required = (
        name
        for name in programs
        if not _STANDARD_PROGRAMS.fullmatch(name) and not _PLATFORM_ALTERNATIVES.fullmatch(name)
    )
    contract = {
        "os": systems,
        "bins": dict.fromkeys(sorted(required), "*"),
        "env": sorted(name for name in variables if not _STANDARD_VARIABLES.fullmatch(name)),
    }
    fields = {key: value for key, value in contract.items() if value}
    return yaml.safe_dump(fields, sort_keys=False) if fields else None
