"""Infer what a verifier requires, from its source and its output."""

import re

from skillcull.sandboxes.tasks.file_tree import list_tree
from skillcull.sandboxes.tasks.loader import SandboxTask

_MAX_SOURCE_BYTES = 2**20

_COMMENT = re.compile(r"(?:^|\s)#.*")
_DOWNLOAD_COMMAND = re.compile(
    r"""(?<![\w.-])(?:
        (?:apt-get|apt|apk|dnf|yum|pip[\d.]*|pipx|uv(?:\ pip|\ python|\ tool)?|npm|pnpm|yarn|gem
          |cargo|go|conda|mamba)(?:\ +-\S+)*\ +(?:install|update|add|sync|ci|get)\b
        | uvx\b
        | (?:curl|wget|git\ clone)\ [^\n]{0,200}?https?://(?!localhost|127\.)[\w-]+\.[\w.-]+
    )""",
    re.VERBOSE,
)
_NETWORK_ERROR = re.compile(
    r"Temporary failure (?:resolving|in name resolution)|Could not resolve|Network is unreachable"
    r"|Name or service not known|dns error|EAI_AGAIN|ENOTFOUND|bad address '"
    r"|unable to resolve host address|no such host",
    re.IGNORECASE,
)
_SERVER_ERROR = re.compile(
    r"Failed to (?:fetch|download)|(?:Read|Connection) timed out|returned error: (?:429|5\d\d)"
    r"|too many 5\d\d error responses|ETIMEDOUT|ECONNRESET"
)
_TEST_SUMMARY = re.compile(
    r"\b\d+ (?:passed|failed|passing|failing)(?=[,;\x1b]| in \d| [(|]| *=*$)"
    r"|^Ran \d+ tests?\b|^(?:not )?ok \d|^--- FAIL",
    re.MULTILINE,
)
_MISSING_DEPENDENCY = re.compile(
    r": (?P<program>[^\s:]+): (?:command )?not found$"
    r"|: line \d+: (?P<path>/\S*bin/[^\s:]+): No such file"
    r"|env: .?(?P<interpreter>[\w.-]+).?: No such file"
    r"|No module named '?(?P<module>\w+)(?![\w.])"
    r"|Cannot find (?:module|package) '(?P<package>[\w@][^']*)'",
    re.MULTILINE,
)
_BROKEN_TESTS = re.compile(
    r"^/tests/\S+: (?:eval: )?(?:line )?\d*:? ?(?:eval: )?syntax error.*"
    r"|^ERROR: (?:file or directory not found: /tests/|usage: ).*"
    r"|can't open (?:file )?'/tests/.*"
    r"|(?:cannot open /tests/|/tests/[^\s:]+: No such file).*"
    r'|File "/tests/[^"]+", line \d+\n.*\n.*\nE? *(?:Syntax|Indentation)Error.*',
    re.MULTILINE | re.IGNORECASE,
)
_SERVER_ACCESS = re.compile(
    rb"localhost|127\.0\.0\.1|0\.0\.0\.0|::1\b|socket|\.sock\b|pgrep|pidof|psutil|\bps\b|kill -0"
    rb"|/proc/|systemctl|supervisorctl|tmux|psql|psycopg|mysql|redis|mongo"
)
_SERVER_REQUEST = re.compile(
    r"\b(?:server|service|daemon|background|listen(?:s|ing)?|port \d+|running)\b", re.IGNORECASE
)


def find_download_command(task: SandboxTask) -> str | None:
    """Return the first command of the verifier's shell scripts that normally needs the network."""
    match = _DOWNLOAD_COMMAND.search(_COMMENT.sub("", task.verifier_script))
    return match and match[0]


def has_network_error(output: str) -> bool:
    return bool(_NETWORK_ERROR.search(output))


def has_download_error(output: str) -> bool:
    """Whether the network or a package server failed."""
    return has_network_error(output) or bool(_SERVER_ERROR.search(output))


def has_test_summary(output: str) -> bool:
    return bool(_TEST_SUMMARY.search(output))


def find_startup_error(task: SandboxTask, output: str) -> str | None:
    """Return why the verifier could not start its tests, or None.

    A missing program or module that the instruction names may be the agent's to provide.
    """
    if has_test_summary(output):
        return None
    for match in _MISSING_DEPENDENCY.finditer(output):
        name = match[match.lastindex or 0]
        base_name = name.rpartition("/")[2]
        is_work_product = "/" in name and "bin/" not in name and not name.startswith("/tests/")
        is_named = re.search(rf"(?<!\w){re.escape(base_name)}(?!\w)", task.instruction)
        # Only a verifier that names a program can lack it. The agent's code may lack others.
        is_called = not match["program"] or base_name in task.verifier_script
        if is_called and not (is_work_product or is_named):
            return f"{name} is missing"
    broken = _BROKEN_TESTS.search(output)
    return broken and broken[0].splitlines()[-1]


def may_use_servers(task: SandboxTask) -> bool:
    """Whether the tests refer to a local port, socket or process."""
    directory = task.directory / "tests"
    return any(
        _SERVER_ACCESS.search(path.read_bytes())
        for path in list_tree(directory)
        # `canary new` keeps the project's own tests in tests/files.
        if not (path.is_relative_to(directory / "files") or path.is_symlink())
        and path.is_file()
        and path.stat().st_size <= _MAX_SOURCE_BYTES
    )


def requests_server(task: SandboxTask) -> bool:
    return bool(_SERVER_REQUEST.search(task.instruction))
