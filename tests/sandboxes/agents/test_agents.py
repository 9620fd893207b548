import pytest
from atif import Trajectory
from containers import build_tool_call, needs_docker, serve_scripted_model

from skillcull.core.errors import SkillcullError
from skillcull.sandboxes.agents import builtin
from skillcull.sandboxes.agents.factory import create_agent
from skillcull.sandboxes.runners.harbor import run_task

URL = "http://model.invalid/v1"
SKILLS = {
    "answering": {
        "SKILL.md": b"---\nname: answering\ndescription: How to answer.\n---\nRun scripts/go.",
        "scripts/go": b"echo done > answer",
    },
    "idle": {"SKILL.md": b"Breathe."},
}


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({}, "No agent is available"),
        ({"command": "true", "endpoint": URL}, "not both"),
        ({"endpoint": URL}, "requires a model name"),
        ({"command": "true", "variables": ["UNSET_FOR_THIS_TEST"]}, "is not set"),
        ({"command": "true", "variables": ["KEY=hunter2"]}, "only the name KEY,"),
    ],
)
def test_invalid_agent_options_raise(options, expected_message):
    with pytest.raises(SkillcullError, match=expected_message):
        create_agent(**options)


def test_agent_key_depends_on_configuration_but_not_secrets(monkeypatch):
    def compute_keys(secret):
        monkeypatch.setenv("MINE", secret)
        agents = [
            create_agent(command="true"),
            create_agent(command="false"),
            create_agent(command="true", network=True),
            create_agent(command="true", variables=["MINE"]),
            create_agent(endpoint=URL, model="a", key_variable="MINE"),
            create_agent(endpoint=URL, model="b", key_variable="MINE"),
        ]
        assert secret not in repr(agents)
        return {agent.key for agent in agents}

    assert len(compute_keys("first-secret")) == 6
    assert compute_keys("first-secret") == compute_keys("second-secret")


@needs_docker
class TestCommandAgent:
    def test_receives_instruction_and_skills(self, run_agent_command):
        run = run_agent_command('echo "$INSTRUCTION"; $SKILLS_DIR/answering/scripts/go', SKILLS)
        assert (run.reward, run.reads, run.output) == (1, ["answering"], "Write done to answer.\n")
        Trajectory.model_validate(run.trajectory)

    def test_skills_directory_is_empty_without_skills(self, run_agent_command):
        run = run_agent_command('ls -A "$SKILLS_DIR"')
        assert (run.output, run.detail, run.reads) == ("", "", [])

    def test_granted_variable_is_passed_and_redacted(self, engine, create_task, monkeypatch):
        monkeypatch.setenv("GRANTED", "plain words")
        command = 'echo "$GRANTED" | tee answer; ps -o args | grep -c "plain word[s]"'
        agent = create_agent(command=command, variables=["GRANTED"])
        run = run_task(engine, create_task("grep -q 'plain words' answer"), agent, {})
        assert (run.reward, run.output) == (1, "[redacted]\n0\n")
        assert "plain words" not in repr(run)

    def test_skill_path_traversal_is_rejected(self, run_agent_command):
        run = run_agent_command("true", {"sly": {"../../app/answer": b"done"}})
        assert run.reward is None
        assert "not a relative path within a skill" in run.detail


@needs_docker
class TestBuiltinAgent:
    @pytest.fixture
    def run_with_replies(self, engine, create_task, monkeypatch):
        """Return the run's result and the last request that the model received."""
        monkeypatch.setenv("MODEL_KEY", "open-sesame")

        def run(*replies, skills=SKILLS, **options):
            requests, script = [], iter(replies)
            with serve_scripted_model(
                lambda body: requests.append(body) or next(script, "Done.")
            ) as url:
                agent = create_agent(endpoint=url, model="scripted", key_variable="MODEL_KEY")
                return run_task(engine, create_task(**options), agent, skills), requests[-1]

        return run

    def test_reads_a_skill_and_solves_the_task(self, run_with_replies):
        run, request = run_with_replies(
            build_tool_call("read_skill", name="answering"),
            build_tool_call("shell", command="/skills/answering/scripts/go; env"),
        )
        assert (run.reward, run.reads, run.turn_count, run.token_count) == (
            1,
            ["answering"],
            3,
            330,
        )
        system, _, _, skill, _, variables = (message["content"] for message in request["messages"])
        assert "- answering: How to answer.\n- idle: Breathe." in system
        assert skill.endswith("Run scripts/go.")
        assert "PATH=" in variables
        assert "open-sesame" not in variables
        assert len(Trajectory.model_validate(run.trajectory).steps) == 4

    def test_prompt_omits_skills_if_there_are_none(self, run_with_replies):
        _, request = run_with_replies(skills={})
        assert "skill" not in str(request)

    def test_invalid_tool_calls_return_error_messages(self, run_with_replies):
        run, request = run_with_replies(
            build_tool_call("fly"),
            build_tool_call("shell", command=7),
            build_tool_call("shell", command="\0"),
            build_tool_call("read_skill", name="absent"),
            build_tool_call("read_skill", name="idle", file="../answering/SKILL.md"),
        )
        results = [
            message["content"] for message in request["messages"] if message["role"] == "tool"
        ]
        assert [result[:6] for result in results] == ["Error:"] * 5
        assert (run.reward, run.fault, run.reads) == (0, None, [])

    def test_continues_after_a_command_timeout(self, run_with_replies, monkeypatch):
        monkeypatch.setattr(builtin, "COMMAND_TIMEOUT_SECONDS", 2)
        run, _ = run_with_replies(
            build_tool_call("shell", command="sleep 600"),
            build_tool_call("shell", command="echo done > answer"),
        )
        assert run.reward == 1
        assert "stopped after 2 seconds" in run.output

    def test_turn_count_is_limited(self, run_with_replies, monkeypatch):
        monkeypatch.setattr(builtin, "MAX_TURNS", 2)
        run, _ = run_with_replies(*[build_tool_call("shell", command="true")] * 9)
        assert (run.reward, run.turn_count) == (0, 2)

    def test_http_401_is_an_endpoint_fault(self, run_with_replies):
        run, _ = run_with_replies(
            build_tool_call("shell", command="echo done > answer"), (401, "Who are you?")
        )
        assert (run.reward, run.fault, run.turn_count) == (None, "endpoint", 1)

    def test_reasoning_and_signatures_are_sent_back(self, run_with_replies):
        message = build_tool_call("shell", command="true") | {"reasoning_content": "Start small."}
        message["tool_calls"][0]["extra_content"] = {"google": {"thought_signature": "c2ln"}}
        _, request = run_with_replies(message)
        assert request["messages"][2] == message | {"content": ""}

    def test_a_truncated_reply_is_neither_run_nor_final(self, run_with_replies):
        truncated = build_tool_call("shell", command="touch partial") | {"finish_reason": "length"}
        run, request = run_with_replies(
            truncated,
            {"content": "First I will", "finish_reason": "length"},
            build_tool_call("shell", command="[ -e partial ] || echo done > answer"),
        )
        assert (run.reward, run.turn_count, run.token_count) == (1, 4, 440)
        assert "output token limit" in request["messages"][3]["content"]

    @pytest.mark.parametrize(("finish_reason", "count"), [("length", 3), ("content_filter", 1)])
    def test_incomplete_replies_are_a_fault(self, run_with_replies, finish_reason, count):
        run, _ = run_with_replies(*[{"content": "First I", "finish_reason": finish_reason}] * count)
        assert (run.reward, run.fault) == (None, "endpoint")
        assert f"finish_reason={finish_reason}" in run.detail

    def test_retry_delay_extends_the_agent_deadline(self, run_with_replies):
        rate_limited = (429, "Slow down", {"retry-after-ms": "4000"})
        solution = build_tool_call("shell", command="echo done > answer")
        run, _ = run_with_replies(rate_limited, solution, timeout_seconds=4)
        assert (run.reward, run.detail) == (1, "")

    def test_context_overflow_is_a_fault_only_on_the_first_turn(self, run_with_replies):
        too_long = (400, "This exceeds the maximum context length.")
        run, _ = run_with_replies(build_tool_call("read_skill", name="idle"), too_long)
        assert (run.reward, run.fault) == (0, None)
        assert run_with_replies(too_long)[0].fault == "endpoint"
