import io
import os
from contextlib import suppress

import pytest
from containers import TEST_IMAGE, ensure_busybox_image, needs_docker

from skillcull.core.config.home import Home
from skillcull.sandboxes.backends.docker.cleanup import remove_task_images
from skillcull.sandboxes.backends.docker.images import belongs_to_home
from skillcull.sandboxes.errors import EngineError


def test_without_an_engine_nothing_is_reported(home, monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")
    assert remove_task_images(home) == (0, [])


@pytest.mark.parametrize(
    ("tag", "expected"),
    [
        (f"skillcull-task:{'a' * 24}", True),
        (f"skillcull-task:{'a' * 24}-home-00000000", False),
        ("skillcull-task:latest", False),
        (f"mine/skillcull-task:{'a' * 24}", False),
    ],
)
def test_only_generated_tags_match(home, tag, expected):
    assert belongs_to_home(tag, home) == expected


@needs_docker
class TestImageRemoval:
    @pytest.fixture
    def marker(self):
        return os.urandom(12).hex()

    @pytest.fixture
    def count_layers(self, engine, marker):
        def count():
            images = engine.api.images(all=True, filters={"label": f"test-marker={marker}"})
            return len(images)

        return count

    @pytest.fixture
    def build_image(self, engine, create_task, marker):
        def build(steps="", project=""):
            files = {
                "task.toml": f"[metadata]\nsource_project = '{project}'",
                "environment/source": "private",
                "environment/Dockerfile": (
                    f"FROM {ensure_busybox_image()}\nLABEL test-marker={marker}\n"
                    f"COPY source /\n{steps}"
                ),
            }
            return engine.get_image(create_task(files=files))

        return build

    @pytest.mark.parametrize(
        "steps",
        ["", "COPY absent /", f"FROM {TEST_IMAGE}\nCOPY --from=0 /source /"],
        ids=["complete", "failed", "multi-stage"],
    )
    def test_all_layers_are_removed(self, engine, home, build_image, count_layers, steps):
        with suppress(EngineError):
            build_image(steps)
        assert count_layers()
        assert remove_task_images(home).errors == []
        assert count_layers() == 0
        assert engine.api.images(TEST_IMAGE)

    def test_other_projects_and_homes_are_kept(self, engine, home, build_image, project, tmp_path):
        (other_project := tmp_path / "other").mkdir()
        forgotten, kept = build_image(project=project), build_image(project=other_project)
        engine.create_container(forgotten, lifetime_seconds=600, command=["true"])
        remove_task_images(Home(tmp_path / "other-home"))
        assert forgotten.id in engine.api.images(quiet=True)
        remove_task_images(home, project)
        assert {forgotten.id, kept.id} & set(engine.api.images(quiet=True)) == {kept.id}
        remove_task_images(home)
        assert kept.id not in engine.api.images(quiet=True)

    def test_an_image_of_the_previous_release_is_removed(self, engine, home, marker, count_layers):
        dockerfile = f"FROM {ensure_busybox_image()}\nLABEL test-marker={marker}\nENV A=1\n"
        list(
            engine.api.build(
                fileobj=io.BytesIO(dockerfile.encode()), tag=f"skillcull-task:{marker}", rm=True
            )
        )
        remove_task_images(home, home.path)
        assert count_layers() == 0

    def test_users_container_is_kept_and_reported(self, engine, home, build_image):
        container = engine.api.create_container(build_image().id, ["true"])
        [error] = remove_task_images(home).errors
        engine.api.remove_container(container)
        assert "was not removed" in error
        assert remove_task_images(home).errors == []

    @pytest.mark.parametrize("command", ["uninstall", "data forget --project ."])
    def test_the_commands_remove_images(self, cli, build_image, count_layers, project, command):
        build_image(project=project)
        assert "task image" in cli(*command.split(), "--yes").out
        assert count_layers() == 0
