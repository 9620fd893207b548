import re
import shutil
import subprocess
import tarfile
from contextlib import closing

import pytest
from containers import (
    TEST_IMAGE,
    add_busybox,
    add_tar_entry,
    ensure_busybox_image,
    import_image,
    needs_docker,
)

from skillcull.core.config.home import Home
from skillcull.core.errors import ConfigurationError
from skillcull.sandboxes.agents.base import ContainerGrants
from skillcull.sandboxes.agents.claude import ClaudeCodeAgent
from skillcull.sandboxes.agents.factory import create_agent
from skillcull.sandboxes.arm import Arm
from skillcull.sandboxes.backends.docker.cleanup import remove_task_images
from skillcull.sandboxes.backends.docker.connection import connect_to_engine
from skillcull.sandboxes.cases.case import EvalCase
from skillcull.sandboxes.cases.checks import RegexCheck, ScriptCheck
from skillcull.sandboxes.runners.docker import DockerRunner

pytestmark = needs_docker

SKILL = b"---\nname: answering\ndescription: Tells how to answer.\n---\nThe word is plugh.\n"
SKILLS = {"answering": {"SKILL.md": SKILL}}
TREATED, CONTROL = Arm(SKILLS, SKILLS), Arm({}, SKILLS)


@pytest.fixture
def runner():
    with DockerRunner(image=ensure_busybox_image()) as opened:
        yield opened


def add_preinstalled_skills(tar):
    add_busybox(tar)
    for directory in ("app/skills", "root/.claude/skills", "opt/grader"):
        add_tar_entry(tar, f"{directory}/answering/SKILL.md", b"An old word: plugh.\n")
        add_tar_entry(tar, f"{directory}/answering/evals/evals.json", b"plugh")
    add_tar_entry(tar, "app/skills/other/SKILL.md", b"Unrelated.\n")
    add_tar_entry(tar, "app/skills/other/evals/evals.json", b"plugh")


def test_preinstalled_copies_are_absent_for_a_non_root_agent_and_present_for_the_verifier(
    runner, create_task
):
    image = import_image("skillcull-test:preinstalled-skills", add_preinstalled_skills)
    task = create_task(
        "grep -q old /opt/grader/answering/SKILL.md",
        image=image,
        files={
            "instruction.md": "See /app/skills.",
            "task.toml": f'[agent]\nuser = "nobody"\n[environment]\ndocker_image = "{image}"\n',
        },
    )
    agent = create_agent(command="cat /app/skills/*/SKILL.md; grep -r plugh /app /opt 2>&-; :")
    assert runner.check_arm(task, agent, CONTROL) == [
        f"{directory}/answering in the container"
        for directory in ("/app/skills", "/opt/grader", "/root/.claude/skills")
    ]
    control, treated = (runner.run_task(task, agent, arm) for arm in (CONTROL, TREATED))
    assert (control.reward, control.violation, control.output) == (1, None, "Unrelated.\n")
    assert (treated.reward, treated.violation, treated.reads) == (1, None, ["answering"])
    assert "The word is plugh." in treated.output
    assert "old" not in treated.output


def add_git(tar):
    add_busybox(tar)
    git = shutil.which("git")
    tar.add(git, "bin/git")
    for path in re.findall(r"(/\S+) \(", subprocess.check_output(["ldd", git], text=True)):
        tar.add(path)


def test_git_history_keeps_neither_the_skill_nor_a_replaced_instruction_file(runner, create_task):
    dockerfile = f"""FROM {import_image("skillcull-test:git", add_git)}
WORKDIR /app
RUN git init -q && git config user.email a@example.com && git config user.name A && \\
  echo code > main.c && git add -A && git commit -qm First && git tag first && \\
  mkdir -p .claude/skills/answering && cd .claude/skills/answering && \\
  echo plugh > SKILL.md && echo plugh 2 > notes.txt && cd /app && echo plugh 3 > CLAUDE.md && \\
  git add -A && git commit -qm Second && git mv .claude/skills skills && git commit -qm Third && \\
  git rev-parse first > /first && git checkout -q --detach
"""
    task = create_task(
        '[ "$(git rev-parse first)" = "$(cat /first)" ] && git fsck',
        files={"environment/Dockerfile": dockerfile, "task.toml": ""},
    )
    agent = create_agent(
        command="git log --format=%s; git status -s; cat CLAUDE.md; "
        "git cat-file --batch-all-objects --batch | grep -c plugh; ls"
    )
    arm = Arm({}, SKILLS, {"CLAUDE.md": None})
    try:
        assert "the git history in /app/.git in the container" in runner.check_arm(task, agent, arm)
        run = runner.run_task(task, agent, arm)
    finally:
        remove_task_images(Home.locate())
    assert (run.reward, run.detail) == (1, "")
    assert run.output.startswith("Third\nSecond\nFirst\ncat: can't open 'CLAUDE.md'")
    assert run.output.endswith("\n0\nmain.c\nskills\n")


def test_case_has_its_files_and_the_arm_s_overrides(runner):
    case = EvalCase(
        name="case",
        instruction="Answer.",
        digest="case",
        files={"data/a.txt": b"a", "AGENTS.md": b"old", ".claude/skills/answering/SKILL.md": SKILL},
        checks=(
            RegexCheck(name="file", path="data/b.txt", pattern="^anew$"),
            ScriptCheck(name="script", command="sh tests/t.sh", files={"tests/t.sh": b"exit 0"}),
        ),
    )
    agent = create_agent(
        command="ls -A; cat data/a.txt AGENTS.md > data/b.txt; ln -s /proc tests; ls /skills"
    )
    arm = Arm({}, SKILLS, {"AGENTS.md": b"new"})
    assert runner.find_task_error(case) is None
    assert runner.check_arm(case, agent, arm) == [
        ".claude/skills/answering/SKILL.md in the files of case"
    ]
    run = runner.run_task(case, agent, arm)
    assert (run.reward, run.fault, run.output) == (1, None, "AGENTS.md\ndata\n")


def test_unavailable_case_image_names_both_fixes():
    case = EvalCase(name="case", instruction="Answer.", digest="case")
    with (
        DockerRunner(image="Invalid Name") as runner,
        pytest.raises(ConfigurationError, match=r"--image .* --sandbox local"),
    ):
        runner.find_task_error(case)


def write_program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def test_missing_client_is_refused_before_any_run(runner, create_task, tmp_path, monkeypatch):
    task = create_task()
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ConfigurationError, match="npm install -g @anthropic-ai/claude-code"):
        runner.check_arm(task, ClaudeCodeAgent(name="claude"), CONTROL)


def test_client_is_downloaded_once_shared_by_images_and_removed(create_task, tmp_path, monkeypatch):
    reply = '{"type": "assistant", "message": {"id": "1", "content": [{"text": "Done."}]}}'
    client = f"#!/bin/sh\n[ $1 = --version ] || {{ echo done > answer; echo '{reply}'; }}\n"
    with tarfile.open(tmp_path / "package.tgz", "w:gz") as tar:
        add_tar_entry(tar, "package/claude", client.encode())
    write_program(tmp_path / "bin/claude", "echo '9.8.7 (Claude Code)'")
    write_program(tmp_path / "bin/npm", f'echo "$*" >> {tmp_path}/log; cp {tmp_path}/*.tgz .')
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    grants = ContainerGrants({"ANTHROPIC_BASE_URL": "http://127.0.0.1:8321"})
    agent = ClaudeCodeAgent(name="claude", grants=grants)
    images = [
        TEST_IMAGE,
        import_image("skillcull-test:preinstalled-skills", add_preinstalled_skills),
    ]
    for image in images:
        with DockerRunner() as runner:
            task = create_task("grep done answer && ! touch /opt/skillcull-client/x", image=image)
            run = runner.run_task(task, agent, Arm())
        assert (run.reward, run.detail) == (1, "")
    (download,) = (tmp_path / "log").read_text().splitlines()
    assert re.fullmatch(r".* pack .* @anthropic-ai/claude-code-linux-\w+@9\.8\.7", download)
    (lock,) = Home.locate().cache.glob("skillcull-claude-*.lock")
    with closing(connect_to_engine()) as api:
        assert api.volumes({"name": lock.stem})["Volumes"]
        assert remove_task_images(Home.locate()).errors == []
        assert not api.volumes({"name": lock.stem})["Volumes"]
