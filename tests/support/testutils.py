"""Shared test utilities: file, skill, episode and git fixtures, and polling."""

import json
import random
import subprocess
import time
from dataclasses import replace

from skillcull.core.ledger.releases.publication import publish_release
from skillcull.core.operations.workspace import open_workspace
from skillcull.core.releases.rewrites import create_rewrite
from skillcull.plugin.install.installer import enforce_release


def write_file(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def write_skill(
    root, name, description="Does a thing.", body="Step one.", header="", directory_name=None
):
    text = f"---\nname: {name}\ndescription: {description}\n{header}---\n{body}\n"
    return write_file(root / (directory_name or name) / "SKILL.md", text).parent


def write_jsonl(path, records):
    return write_file(path, "".join(json.dumps(record) + "\n" for record in records))


def simulate_episodes(
    name, episode_count, offered_rate, withheld_rate, *, seed=0, p=0.5, prefix=None, **fields
):
    """Return episodes that offer skill `name` with probability `p`, at the given success rates."""
    rng = random.Random(f"{name}{seed}")
    episodes = []
    for index in range(episode_count):
        offered = rng.random() < (p or 0.5)
        episodes.append(
            {
                "id": f"{prefix or name}-{seed}-{index}",
                "offers": [{"skill": name, "offered": offered, "p": p}],
                "reads": [name] if offered else [],
                "reward": int(rng.random() < (offered_rate if offered else withheld_rate)),
                "source": "verified",
                **fields,
            }
        )
    return episodes


def run_git(directory, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    command = ["git", "-C", directory, *identity, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def create_repository(directory):
    """Create a git repository, and return the hash of its first commit."""
    write_file(directory / "app.py", "print('hello')\n")
    run_git(directory, "init", "-b", "main")
    return commit_all(directory)


def commit_all(directory):
    run_git(directory, "add", "-A")
    run_git(directory, "commit", "-m", "Work")
    return run_git(directory, "rev-parse", "HEAD")


def wait_until(predicate, timeout=60):
    """Poll `predicate` for up to `timeout` seconds, and return its first truthy result."""
    deadline = time.monotonic() + timeout
    while not (result := predicate()):
        assert time.monotonic() < deadline, f"The condition was not met within {timeout} s."
        time.sleep(0.1)
    return result


def publish_decision(skill_name, **decision):
    """Publish a release without evidence, and apply it to the harnesses' settings."""
    with open_workspace() as workspace:
        skill = workspace.get_skill(skill_name)
        publish_release(
            workspace.ledger,
            "",
            lambda release: [replace(release.get_skill_status(skill), **decision)],
        )
        return enforce_release(workspace)


def publish_trial_rewrite(workspace, name, text):
    """Publish `text` as a rewrite of skill `name` in the trial state. Return its status."""
    child = create_rewrite(workspace.library.store, workspace.get_skill(name), {"SKILL.md": text})
    publish_release(workspace.ledger, "", lambda _: [replace(child, p=0.5)])
    return child
