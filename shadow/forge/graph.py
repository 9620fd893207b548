"""The forge cycle as a LangGraph graph, with a checkpoint after every step.

A checkpoint stores the node names, the keys of `ForgeState` and its values as plain JSON. Renaming
a node or a key would prevent an unfinished cycle from resuming.
"""

import logging
from collections.abc import Callable
from typing import Any

from filelock import FileLock, Timeout
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command
from langsmith import tracing_context

from skillcull.core.errors import ConflictError
from skillcull.core.models.episode import generate_id
from skillcull.core.utils.files import PRIVATE_FILE_MODE, create_private_file
from skillcull.shadow.forge.steps import ForgeState, ForgeSteps

logger = logging.getLogger(__name__)

ReviewCallback = Callable[[list[dict[str, Any]]], dict[str, bool] | None]
"""Takes serialised proposals, and returns approvals by id. None leaves the cycle interrupted."""

_RECURSION_LIMIT = 1000
_THREAD_ID = "cycle"


def build_graph(steps: ForgeSteps) -> StateGraph[ForgeState]:
    graph = StateGraph(ForgeState)
    graph.add_sequence(
        [
            ("gather", steps.gather_candidates),
            ("choose", steps.choose_skills),
            ("classify", steps.classify_failures),
        ]
    )
    graph.add_sequence([("rewrite", steps.request_rewrite), ("gate", steps.run_gates)])
    graph.add_sequence([("propose", steps.propose_rewrites), ("review", steps.review_proposals)])
    graph.add_edge(START, "gather").add_edge("review", END)
    for node in ("classify", "gate"):
        graph.add_conditional_edges(node, steps.choose_next_node, ["rewrite", "propose"])
    return graph


def run_forge_cycle(
    steps: ForgeSteps, skill_names: list[str], reviewer: ReviewCallback, restart: bool = False
) -> None:
    """Resume the unfinished cycle, or else run a new one.

    Args:
        steps: The graph's nodes, with their teacher and tasks.
        skill_names: The skills to rewrite. If empty, the cycle selects them.
        reviewer: Approves or declines the rewrites that pass the gates.
        restart: Discard an unfinished cycle.

    Raises:
        ConflictError: Another process is running a cycle in this home.
    """
    path = steps.workspace.home.forge
    create_private_file(path)
    try:
        with (
            FileLock(f"{path}.lock", timeout=0, mode=PRIVATE_FILE_MODE),
            SqliteSaver.from_conn_string(str(path)) as saver,
            tracing_context(enabled=False),  # LangSmith tracing would upload task text
        ):
            _invoke_graph(steps, saver, skill_names, reviewer, restart)
    except Timeout:
        raise ConflictError("Another forge cycle is running.") from None


def _invoke_graph(
    steps: ForgeSteps,
    saver: SqliteSaver,
    skill_names: list[str],
    reviewer: ReviewCallback,
    restart: bool,
) -> None:
    config = RunnableConfig(
        configurable={"thread_id": _THREAD_ID}, recursion_limit=_RECURSION_LIMIT
    )
    graph = build_graph(steps).compile(saver)
    next_nodes = set() if restart else set(graph.get_state(config).next)
    logger.debug("Pending nodes in the forge checkpoint: %s", sorted(next_nodes))
    initial_state: Any = None  # None resumes from the checkpoint
    # The nodes before "rewrite" are cheap to repeat, and a new cycle repeats a pending review.
    if next_nodes & {"rewrite", "gate"}:
        steps.print_message("Resuming the unfinished cycle.")
    elif skill_names or "review" not in next_nodes:
        saver.delete_thread(_THREAD_ID)
        initial_state = ForgeState(cycle=generate_id(), named=skill_names)
    result = graph.invoke(initial_state, config, durability="sync")
    for interrupt in result.get("__interrupt__", ()):
        if not (approvals := reviewer(interrupt.value)):
            return
        graph.invoke(Command(resume={interrupt.id: approvals}), config, durability="sync")
    saver.delete_thread(_THREAD_ID)
