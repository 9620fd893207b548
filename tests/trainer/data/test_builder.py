"""Build datasets from the ledger, and release a selector. These tests do not need torch."""

import json
import subprocess
import sys
import time

import anyio
import pytest
import testutils
from containers import make_task, needs_docker, serve_scripted_model
from hypothesis import given
from hypothesis import strategies as st
from mcp_clients import connect_client

from skillcull.core.ledger.releases import selectors
from skillcull.core.operations.workspace import open_workspace
from skillcull.plugin.selector import selector_prompt
from skillcull.sandboxes.tasks.loader import load_tasks
from skillcull.shadow.forge.teacher import Teacher
from skillcull.trainer.data.builder import DatasetBuilder
from skillcull.trainer.data.labels import OracleLabel, split_labels


@pytest.fixture
def import_episodes(cli, skills, tmp_path):
    for number in range(30):
        testutils.write_skill(skills, f"s{number}", f"Handles topic{number} in area{number % 3}.")
    testutils.write_skill(skills, "bad", "Handles topic1 and topic2 quickly.", body="Run: rm done")
    testutils.publish_decision("bad", state="retired")

    def import_records(*episodes):
        passed = {"reward": 1, "source": "verified"}
        lines = [{"id": str(number)} | passed | episode for number, episode in enumerate(episodes)]
        cli("import", testutils.write_jsonl(tmp_path / "log.jsonl", lines))

    return import_records


def build_dataset(labels_path=None, teacher=None):
    with open_workspace() as workspace:
        return DatasetBuilder(workspace, labels_path).build_dataset(teacher, [], full_mode=False)


def test_oracle_provenance(import_episodes, tmp_path):
    def build_canary_episode(offered):
        offers = [{"skill": "s3", "offered": offered, "p": 0.5}]
        return {"task": "canary", "canary": "c", "offers": offers, "reward": int(offered)}

    import_episodes(
        {"task": "one read", "reads": ["s1"]},
        {"task": "two reads", "reads": ["s1", "s2"]},
        {"task": "failed", "reads": ["s1"], "reward": 0},
        {"task": "only claimed", "reads": ["s1"], "source": "claimed"},
        {"task": "retired", "reads": ["bad"]},
        {"task": "overruled", "reads": ["s1"], "oracle": "s2"},
        build_canary_episode(True),
        build_canary_episode(False),
    )
    data = build_dataset(
        testutils.write_jsonl(tmp_path / "labels.jsonl", [{"task": "from a file", "oracle": "s4"}])
    )
    assert {
        example.task: (example.oracle, example.provenance)
        for example in data.train + data.held_out
        if example.oracle
    } == {
        "one read": ("s1", "success"),
        "overruled": ("s2", "person"),
        "canary": ("s3", "canary"),
        "from a file": ("s4", "person"),
    }


def test_slates_have_misleading_skills_and_sometimes_no_oracle(import_episodes):
    import_episodes(
        *({"task": f"Do topic{n % 30} for order {n}", "reads": [f"s{n % 30}"]} for n in range(90))
    )
    requests = []
    decoy = "NAME: decoy\nDESCRIPTION: Handles it, in the wrong order.\nBODY: Do it backwards."
    data = build_dataset(
        teacher=Teacher("scripted", lambda _, skill: requests.append(skill) or decoy)
    )
    examples = data.train + data.held_out
    assert {len(set(example.slate)) for example in examples} == {16}
    assert all(
        example.misleading == ["bad", "decoy"] for example in examples if example.oracle == "s1"
    )
    assert len(requests) == 30
    no_fit = [example for example in examples if not example.oracle]
    assert no_fit
    assert all(f"s{example.task.split()[1][5:]}" not in example.slate for example in no_fit)
    assert len({example.slate.index(example.oracle) for example in examples if example.oracle}) > 8


def test_demonstrations_exclude_episodes_with_retired_skills(import_episodes):
    episodes = [{"task": f"clean {n}", "reads": [f"s{n}"]} for n in range(10)]
    import_episodes(
        *episodes,
        *(
            {"task": f"tainted {n}", "reads": [f"s{n}", "bad"], "oracle": f"s{n}"}
            for n in range(10)
        ),
    )
    data = build_dataset()
    assert {example.task.split()[0] for example in data.train} == {"clean", "tainted"}
    assert {demonstration.example.task.split()[0] for demonstration in data.demonstrations} == {
        "clean"
    }


@needs_docker
def test_reverse_check_drops_tasks_that_fail_with_a_retired_skill(import_episodes, tmp_path):
    import_episodes(*({"task": f"Work on topic{n}", "reads": [f"s{n}"]} for n in (1, 2, 5, 7)))
    for n in (1, 2, 5, 7):
        make_task(tmp_path / f"tasks/t{n}", f"Work on topic{n}", "test -f done")
    command = 'touch done; sed -n "s/^Run: //p" "$SKILLS_DIR"/*/SKILL.md | sh'
    with open_workspace() as workspace:
        builder, tasks = DatasetBuilder(workspace, None), load_tasks(tmp_path / "tasks")
        data = builder.build_dataset(None, tasks, full_mode=True)
        before, after = data.demonstrations, builder.run_reverse_check(data, tasks, command)
    oracles = [
        {demonstration.example.oracle for demonstration in demonstrations}
        for demonstrations in (before, after)
    ]
    assert oracles[1] == oracles[0] - {"s1", "s2"} != oracles[0]


@given(st.lists(st.tuples(st.integers(0, 40), st.lists(st.integers(0, 30), max_size=2))))
def test_splits_share_no_oracle_or_task(samples):
    labels = [
        OracleLabel(task=f"t{task}", oracles=[f"s{n}" for n in oracles])
        for task, oracles in samples
    ]
    train, held_out = (
        {word for label in subset for word in (label.task, *label.oracles)}
        for subset in split_labels(labels)
    )
    assert not train & held_out


@pytest.mark.anyio
async def test_prompt_and_tool_schema_match_the_server():
    tool = await anyio.to_thread.run_sync(selector_prompt.get_read_tool_schema)
    async with connect_client() as agent:
        served = next(t for t in (await agent.client.list_tools()).tools if t.name == "read_skill")
        assert selector_prompt.build_messages("t", [])[0]["content"] == agent.client.instructions
    assert tool["function"]["description"] == served.description
    assert tool["function"]["parameters"] == served.input_schema


def test_skipped_run_and_dry_run_do_not_import_torch(import_episodes, cli):
    import_episodes({"task": "Do topic1", "reads": ["s1"]})
    assert "Too little new data" in cli("train").out
    at_exit = "import sys, atexit; atexit.register(lambda: print('torch' in sys.modules))"
    script = f"{at_exit}; import skillcull.cli.__main__"
    process = subprocess.run(
        [sys.executable, "-c", script, "train", "--dry-run"], capture_output=True, text=True
    )
    assert "GB of memory" in process.stdout
    assert process.stdout.endswith("False\n")


@pytest.mark.anyio
async def test_released_selector_reranks_within_its_timeout_until_rolled_back(
    import_episodes, cli, home
):
    with open_workspace() as workspace, workspace.ledger.begin_write() as db:
        selectors.record_selector(
            db, selectors.TrainedSelector("selector-won", None, True, "It won.")
        )
        selectors.record_selector(
            db, selectors.TrainedSelector("selector-lost", None, False, "It lost.")
        )
    assert [p["id"] for p in cli("report", "--json").json["proposals"]] == ["selector-won"]
    assert "selector-won" in cli("report").out
    assert "It won" in cli("report", "--markdown").out
    cli("report", "--html", home.path / "report.html")
    assert "It won" in (home.path / "report.html").read_text()

    def build_reply(request):
        time.sleep(2 * ("slowly" in request["messages"][1]["content"]))
        call = {"name": "read_skill", "arguments": {"name": "s7"}}
        return {
            "role": "assistant",
            "content": json.dumps(call) * (request["model"] == "selector-won"),
        }

    with serve_scripted_model(build_reply) as url:
        testutils.write_file(home.settings, f'[selector]\nurl = "{url}"')
        async with connect_client() as agent:
            assert await agent.find_skills("topic1 in area1", limit=1) == ["s1"]
            cli("apply", "selector-won", "--yes")
            assert await agent.find_skills("topic1 in area1", limit=1) == ["s7"]
            assert await agent.find_skills("topic1 in area1, slowly", limit=1) == ["s1"]
            cli("rollback")
            assert await agent.find_skills("topic1 in area1", limit=1) == ["s1"]
