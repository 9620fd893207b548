"""The steps of the demo."""

import os
import sys
import tempfile
from pathlib import Path

import anyio
from mcp import Client, StdioServerParameters

from skillcull.cli.demo.simulation import ScriptedAgent, create_tasks
from skillcull.cli.rendering.console import print_stdout
from skillcull.cli.rendering.report import print_report
from skillcull.core.config.home import Home
from skillcull.core.ledger.releases.publication import (
    PublishResult,
    format_publish_result,
    roll_back_release,
)
from skillcull.core.operations.workspace import Workspace, open_workspace
from skillcull.shadow.operations.apply import publish_proposals
from skillcull.shadow.report.builder import build_report

_SKILLS_DIRECTORY = Path(__file__).with_name("skills")


def run_scenario() -> None:
    print_stdout(
        "A scripted agent (a simulation, not a model) uses five example skills through the real\n"
        "server and a real MCP client. Your own skills and ledger are not touched."
    )
    with tempfile.TemporaryDirectory(prefix="skillcull-demo-") as home:
        variables = {"SKILLCULL_HOME": home, "SKILLCULL_SKILLS": str(_SKILLS_DIRECTORY)}
        os.environ.update(variables, SKILLCULL_DATABASE_URL="")
        Home.locate().settings.write_text("search.meaning = false")  # avoids a model download
        server = StdioServerParameters(
            command=sys.executable, args=["-m", "skillcull.cli", "serve"], env=variables, cwd=home
        )
        with open_workspace() as workspace:
            anyio.run(_run_steps, server, workspace)


async def _run_steps(server: StdioServerParameters, workspace: Workspace) -> None:
    early_tasks = create_tasks(deploy_tool_changed=False)
    late_tasks = create_tasks(deploy_tool_changed=True)
    task_count = len(early_tasks)
    async with Client(server) as client:
        agent = ScriptedAgent(client, workspace.ledger)

        print_stdout(f"\n1. The agent does {task_count * 8} tasks. The report proposes tests.")
        await agent.run_tasks(early_tasks * 8, seed=1)
        ids = [p.id for p in build_report(workspace).proposals if p.starts_withholding]
        print_stdout(f"   Tests start only when asked for by id: skillcull apply {' '.join(ids)}")
        publish_proposals(workspace, ids, on_published=_print_release)

        print_stdout(
            f"\n2. It does {task_count * 140} more. Halfway, the deploy tool drops an option."
        )
        await agent.run_tasks(early_tasks * 70, seed=2)
        await agent.run_tasks(late_tasks * 70, seed=3)
        roll_back_release(workspace.ledger)
        rate_before = await agent.run_tasks(late_tasks * 20, seed=4)

        print_stdout("\n3. The tests are ended. The report, from the log alone:\n")
        print_report(build_report(workspace))

        print_stdout("\n4. The retirements and promotions are applied.")
        publish_proposals(workspace, [], on_published=_print_release)
        rate_after = await agent.run_tasks(late_tasks * 20, seed=4)

    print_stdout(f"\n5. Simulated success on the same {task_count * 20} tasks:")
    print_stdout(f"   {rate_before:.0%} with every skill, {rate_after:.0%} with the new release.")


def _print_release(result: PublishResult) -> None:
    print_stdout(format_publish_result(result))
