import pytest
from containers import SUITE_IMAGE, TEST_IMAGE, ensure_busybox_image, make_task, needs_docker
from testutils import write_file

from skillcull.core.errors import SkillcullError
from skillcull.sandboxes.runners.harbor import validate_task
from skillcull.sandboxes.tasks.loader import SUITE_DIRECTORY, load_task_suite, load_tasks


def test_tasks_are_loaded_in_name_order(tmp_path):
    for name in ("b", "a"):
        make_task(tmp_path / "tasks" / name, f"Do {name}.\r\n", "true", timeout_seconds=7)
    write_file(tmp_path / "tasks/README.md", "Not a task.")
    first, second = load_tasks(tmp_path / "tasks")
    assert (first.name, first.instruction, first.agent_timeout_seconds) == ("a", "Do a.", 7)
    assert load_tasks(tmp_path / "tasks/b") == [second]


def test_nested_tasks_get_unique_names_and_unsupported_ones_are_skipped(tmp_path):
    for name in ("a/one", "b/deep/one", "b/two", "b/two/environment/inner", ".git/hidden"):
        make_task(tmp_path / "tasks" / name, "Do it.", "true")
    make_task(tmp_path / "tasks/a/gpu", "Do it.", "true", settings="gpus = 1")
    (tmp_path / "tasks/b/cycle").symlink_to("..")
    tasks, skipped = load_task_suite(tmp_path / "tasks")
    assert [task.name for task in tasks] == ["a/one", "b/deep/one", "two"]
    assert list(skipped) == ["gpu"]
    assert "GPUs" in skipped["gpu"]
    assert load_tasks(tmp_path / "tasks") == tasks


def test_digest_depends_on_content_but_not_path(create_task):
    assert create_task().digest == create_task().digest != create_task("true").digest


@pytest.mark.parametrize(
    ("settings", "expected_message"),
    [
        ("gpus = 1", "GPUs"),
        ('os = "Windows"', "Windows"),
        ('network_mode = "allowlist"', "allowlist"),
        ('[[environment.mcp_servers]]\nname = "db"', "MCP servers"),
        ('[environment.healthcheck]\ncommand = "true"', "health checks"),
        ('[[steps]]\nname = "one"', "multi-step"),
        ('[verifier]\nenvironment_mode = "separate"', "separate verifier"),
        ('[verifier.env]\nKEY = "${JUDGE_KEY}"', "variable JUDGE_KEY"),
        ('memory_mb = "lots"', "environment.memory_mb"),
        ("storage_mb = 0", "environment.storage_mb"),
        ("[[", "task.toml"),
    ],
)
def test_unsupported_or_invalid_settings_are_named(create_task, settings, expected_message):
    with pytest.raises(SkillcullError, match=expected_message):
        create_task(settings=settings)


def test_compose_is_rejected(create_task):
    with pytest.raises(SkillcullError, match="Docker Compose"):
        create_task(files={"environment/docker-compose.yaml": "services: {}"})


def test_legacy_size_settings_are_parsed(create_task):
    task = create_task(settings='memory = "1.5G"\ngpus = 0\nallow_internet = true')
    assert task.config.environment.memory_bytes == 1536 * 2**20
    assert task.config.environment.storage_bytes == 10 * 2**30
    assert create_task(settings='storage = "2G"').config.environment.storage_bytes == 2 * 2**30


def test_pasted_settings_are_accepted(create_task):
    pasted = '```toml\n[environment]\ndocker_image\xa0=\xa0"a"\n\xa0\xa0storage_mb = 7\n```\n'
    environment = create_task(files={"task.toml": pasted}).config.environment
    assert (environment.docker_image, environment.storage_mb) == ("a", 7)


@pytest.mark.parametrize("missing", ["instruction.md", "task.toml", "tests/test.sh"])
def test_a_missing_file_is_named(create_task, missing):
    directory = create_task().directory
    (directory / missing).unlink()
    with pytest.raises(SkillcullError, match=missing):
        load_tasks(directory)


def test_empty_directory_raises(project):
    with pytest.raises(SkillcullError, match="contains no task"):
        load_tasks(project)


def test_instruction_symlink_to_a_host_file_is_rejected(create_task, tmp_path):
    directory = create_task().directory
    (directory / "instruction.md").unlink()
    (directory / "instruction.md").symlink_to(write_file(tmp_path / "diary", "Private."))
    with pytest.raises(SkillcullError, match="outside the task"):
        load_tasks(directory)


@needs_docker
@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"test": "true"}, "passes with an agent that does nothing"),
        ({"solution": "echo oops"}, "solution fails, with a reward of 0. oops"),
        ({"files": {"tests/test.sh": "echo broken"}}, "gave no reward. broken"),
    ],
)
def test_invalid_task_reports_the_reason(engine, create_task, options, reason):
    assert reason in validate_task(engine, create_task(**options))


@needs_docker
def test_a_dockerfile_is_built_once(engine, create_task, monkeypatch):
    builds, build = [], engine.api.build
    monkeypatch.setattr(engine.api, "build", lambda *a, **k: builds.append(a) or build(*a, **k))
    dockerfile = f"FROM {ensure_busybox_image()}\nWORKDIR /work\nRUN echo {engine.id} > seed\n"
    files = {"task.toml": "", "environment/Dockerfile": dockerfile}
    task = create_task("cmp /work/seed copy", "cp seed copy", files)
    assert validate_task(engine, task) is None
    assert len(builds) == 1


@needs_docker
def test_failed_build_reports_its_output(engine, create_task):
    dockerfile = f"FROM {TEST_IMAGE}\nRUN echo $((6 * 7)) things && false\n"
    task = create_task(files={"task.toml": "", "environment/Dockerfile": dockerfile})
    assert "42 things" in validate_task(engine, task)


@needs_docker
@pytest.mark.parametrize("task", load_tasks(SUITE_DIRECTORY), ids=lambda task: task.name)
def test_bundled_task_is_valid(engine, task):
    assert task.config.environment.docker_image == ensure_busybox_image(SUITE_IMAGE)
    assert task.has_solution
    assert validate_task(engine, task) is None
