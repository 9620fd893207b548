"""Find a skill in the history of a container's git repository, and rewrite it without the skill."""

import posixpath
import re
import shlex
from collections.abc import Sequence
from functools import partial

from pydantic import BaseModel

from skillcull.sandboxes.backends.docker.sandbox import DockerSandbox
from skillcull.sandboxes.backends.docker.skill_scan import MAX_DOCUMENT_BYTES, SkillMatcher
from skillcull.sandboxes.backends.protocol import CommandResult
from skillcull.sandboxes.errors import EngineError

_TIMEOUT_SECONDS = 300
_RAW_DIFF_LINE = re.compile(r"^:\d+ \d+ [\da-f]+ ([\da-f]+) [AMT]\t(.+)$", re.MULTILINE)

_LIST_ENTRY_FILES = """
command -v git >/dev/null || exit 0
git -c core.quotePath=false log --all --reflog -m --root --raw --no-abbrev --no-renames --format= \
  -- ':(icase,glob)**/skill.md' | sort -u
"""
# Commits that precede the first removed file keep their ids, unless they are signed.
_REWRITE_HISTORY = """
[ "$BLOB_IDS$(git rev-list --all --reflog --full-history -1 -- "$@")" ] || exit 0
git fast-export --all --no-data --signed-tags=strip --reencode=no |
  grep -v -E "$REMOVED_ENTRY" | git fast-import --force --quiet || exit
git ls-files -z -- "$@" | git update-index -z --force-remove --stdin
git reflog expire --expire=now --all && git gc --quiet --prune=now
for blob in $BLOB_IDS; do
  if git cat-file -e $blob 2>/dev/null; then echo "The blob $blob remains."; exit 1; fi
done
"""


class HistoryCopy(BaseModel):
    git_directory: str
    owner: str
    paths: list[str]
    """Files and directories, relative to the repository's root."""
    blob_ids: list[str] = []
    """The versions of the entry file."""


def find_history_copy(
    sandbox: DockerSandbox, git_directory: str, owner: str, matcher: SkillMatcher
) -> HistoryCopy | None:
    """Return the tested skill's files in any commit. An image without git has no readable one."""
    copy = HistoryCopy(git_directory=git_directory, owner=owner, paths=[])
    # It reads as the agent's user. With GIT_DIR, git does not check the repository's owner.
    read = partial(_run_git_script, sandbox, sandbox.user, GIT_DIR=git_directory)
    for blob_id, path in _RAW_DIFF_LINE.findall(read(f"cd /{_LIST_ENTRY_FILES}").output):
        content = read(f"git cat-file blob {blob_id}").output
        if name := matcher.match_file(path, content.encode()):
            copy.blob_ids.append(blob_id)
            copy.paths += [it[1:] for it in matcher.list_copy_paths(f"/{path}", name, "/")]
    copy.paths = sorted(set(copy.paths))
    return copy if copy.paths else None


def remove_from_history(sandbox: DockerSandbox, copy: HistoryCopy) -> None:
    """Remove `copy.paths` from every commit and from the index. Raises `EngineError` on failure."""
    paths = "|".join(re.sub(r"[][\\.^$*+?(){}|]", r"\\\g<0>", path) for path in copy.paths)
    # git quotes unusual characters in a path, so the entry file is also matched by its id.
    entries = [f'[0-9a-f]+ "?({paths})(/|"?$)', *(f"{blob_id} " for blob_id in copy.blob_ids)]
    directory = shlex.quote(re.sub(r"/\.git$", "/", copy.git_directory))
    result = _run_git_script(
        sandbox,
        copy.owner,  # Root has no capability to write to another user's files.
        f"cd {directory} || exit; set -- {shlex.join(copy.paths)}{_REWRITE_HISTORY}",
        REMOVED_ENTRY=f"^M [0-7]+ ({'|'.join(entries)})",
        BLOB_IDS=" ".join(copy.blob_ids),
        GIT_LITERAL_PATHSPECS="1",
    )
    if result.exit_code != 0:
        raise EngineError(
            f"Cannot remove {', '.join(copy.paths)} from the history in {copy.git_directory}: "
            f"{result.output[-300:].strip()} Build the task's image without that history."
        )


def remove_workspace_history(sandbox: DockerSandbox, paths: Sequence[str]) -> None:
    """Remove `paths` from the workspace's repository, whose `git diff` would print them."""
    git_directory = posixpath.join(sandbox.workdir, ".git")
    quoted = shlex.quote(git_directory)
    if owner := sandbox.run_in_supervisor(f"command -v git >/dev/null && stat -c %u {quoted}"):
        copy = HistoryCopy(git_directory=git_directory, owner=owner.strip(), paths=list(paths))
        remove_from_history(sandbox, copy)


def _run_git_script(
    sandbox: DockerSandbox, user: str, script: str, **variables: str
) -> CommandResult:
    return sandbox.run_command(
        script,
        _TIMEOUT_SECONDS,
        {"LC_ALL": "C", "GIT_CONFIG_GLOBAL": "/dev/null", **variables},
        user=user,
        max_output_bytes=2 * MAX_DOCUMENT_BYTES,
    )
