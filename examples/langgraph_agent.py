"""A LangGraph agent that takes its skills from skillcull.

    uv run --with langchain --with langchain-ollama examples/langgraph_agent.py ollama:qwen3 "TASK"

It prints the episode's id, for `skillcull outcome`.
"""

import asyncio
import os
import re
import sys
from typing import TypedDict

from langgraph.graph import START, StateGraph
from mcp import Client, StdioServerParameters


class AgentState(TypedDict, total=False):
    task: str
    episode: str
    slate: str
    skill: str
    answer: str


def build_graph(model, skills: Client):
    async def call_tool(tool, **arguments):
        return (await skills.call_tool(tool, arguments)).content[0].text

    async def find_skills(state: AgentState):
        heading, _, slate = (await call_tool("find_skills", task=state["task"])).partition("\n")
        return {"episode": heading.removeprefix("episode: "), "slate": slate}

    async def read_skill(state: AgentState):
        question = f"{state['slate']}\n\nName the skill that fits, or say none: {state['task']}"
        choice = (await model.ainvoke(question)).text.strip()
        if choice not in re.findall(r"^- (.+?): ", state["slate"], re.MULTILINE):
            return {"skill": ""}
        return {"skill": await call_tool("read_skill", name=choice, episode=state["episode"])}

    async def answer_task(state: AgentState):
        return {"answer": (await model.ainvoke(f"{state['skill']}\n\n{state['task']}")).text}

    return (
        StateGraph(AgentState)
        .add_sequence([find_skills, read_skill, answer_task])
        .add_edge(START, "find_skills")
        .compile()
    )


async def run(model, task: str) -> AgentState:
    settings = {name: value for name, value in os.environ.items() if name.startswith("SKILLCULL_")}
    arguments = ["-m", "skillcull.cli", "serve"]
    server = StdioServerParameters(command=sys.executable, args=arguments, env=settings)
    async with Client(server) as skills:
        return await build_graph(model, skills).ainvoke({"task": task})


if __name__ == "__main__":
    from langchain.chat_models import init_chat_model

    result = asyncio.run(run(init_chat_model(sys.argv[1]), sys.argv[2]))
    print(f"{result['answer']}\n\nepisode: {result['episode']}")
