import pytest
import testutils

from skillcull.contracts.evaluator import ContractEvaluator
from skillcull.contracts.probes.environment import AgentEnvironment
from skillcull.contracts.probes.probe import EnvironmentProbe


@pytest.fixture
def create_program(tmp_path, monkeypatch):
    """Return a function that puts a fake program on the PATH, and returns its run marker file."""

    def create(name, version, directory=tmp_path / "bin"):
        script = f"#!/bin/sh\n: > {tmp_path}/ran\necho {name} version {version}\n"
        testutils.write_file(directory / name, script).chmod(0o755)
        monkeypatch.setenv("PATH", str(directory), prepend=":")
        return tmp_path / "ran"

    return create


@pytest.fixture
def evaluate_contract(library, skills, home, project):
    """Return a function that evaluates a contract in a hook's environment."""

    def evaluate(contract=None, task="", header="", **overrides):
        directory = testutils.write_skill(skills, "s", header=header)
        if contract is not None:
            testutils.write_file(directory / "contract.yaml", contract)
        environment = AgentEnvironment.from_current_process(str(project), is_agent_process=True)
        probe = EnvironmentProbe(home, environment._replace(**{"system": "linux"} | overrides))
        return ContractEvaluator(library.refresh(), probe).evaluate_skill(library.get("s"), task)

    return evaluate
