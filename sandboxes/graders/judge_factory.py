"""Create a judge from command-line options."""

from dataclasses import replace

from skillcull.core.errors import ConfigurationError, InvalidInputError
from skillcull.core.utils.hashing import compute_digest
from skillcull.sandboxes.agents.base import SandboxAgent
from skillcull.sandboxes.agents.builtin import BuiltinAgent
from skillcull.sandboxes.agents.factory import AGENT_PRESETS, create_agent
from skillcull.sandboxes.graders.judge import Judge

# Increment it when a change to the prompt or the blinding makes stored grades incomparable.
_PROCEDURE_VERSION = 1


def create_judge(
    spec: str | None,
    agent: SandboxAgent,
    model: str | None = None,
    key_variable: str | None = None,
) -> Judge:
    """Create the judge that `spec` names.

    Args:
        spec: A key of `AGENT_PRESETS`, the URL of an OpenAI-compatible API, or None for `agent`.
        agent: The agent under test.
        model: The judge's model. The default is the agent's if the judge is the agent's client.
        key_variable: The environment variable that contains the API key of the judge's endpoint.

    Raises:
        InvalidInputError: The options are incomplete or contradictory.
        ConfigurationError: `agent` cannot be a judge, or the endpoint is invalid.
    """
    judge = _create_judge_agent(spec or None, agent, model, key_variable)
    name = f"{judge.name} ({judge.model})" if judge.model else judge.name
    key = compute_digest(_PROCEDURE_VERSION, judge.name, judge.model, judge.identity_settings)
    return Judge(name, key, judge.complete_text)


def _create_judge_agent(
    spec: str | None, agent: SandboxAgent, model: str | None, key_variable: str | None
) -> SandboxAgent:
    choices = f"{', '.join(AGENT_PRESETS)} or the URL of an OpenAI-compatible API"
    if isinstance(agent, BuiltinAgent) and spec in (None, agent.client.url):
        spec, model = agent.client.url, model or agent.model
        key_variable = key_variable or agent.client.key_variable
    if spec and "://" in spec:
        if not model:
            raise InvalidInputError("A judge's endpoint requires a model name: use --judge-model.")
        return create_agent(endpoint=spec, model=model, key_variable=key_variable)
    if key_variable:
        raise InvalidInputError("A judge's key variable applies only to an endpoint.")
    if spec and spec not in AGENT_PRESETS:
        raise InvalidInputError(f"Unknown judge {spec}. Expected {choices}.")
    if spec and spec != agent.name:
        return create_agent(command=spec, model=model)
    if agent.name not in AGENT_PRESETS:
        raise ConfigurationError(
            f"The cases have prose assertions, and a shell command cannot judge them. "
            f"Pass --judge with {choices}."
        )
    return replace(agent, model=model) if model else agent
