"""Compare what `apply` promises with each client's request: unlist_savings.py DATA TOKENIZER

The home and its transcripts are simulated, and the model is scripted. Claude Code and OpenCode are
not connected to skillcull. TOKENIZER and SKILLCULL_TEST_AGENTS are as for token_estimates.py.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from simulated_home import write_home
from token_estimates import count_tokens

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
from real_agents import ClaudeCode, Codex, GeminiCli, McpStep, OpenCode
from real_agents.model import join_strings

AGENT_CLASSES = {
    "claude-code": ClaudeCode,
    "codex": Codex,
    "gemini-cli": GeminiCli,
    "opencode": OpenCode,
}
SETTINGS_PATTERNS = (".*/settings.json", ".codex/config.toml", ".config/opencode/opencode.json")


def run_skillcull(home: Path, *arguments: str) -> str:
    command = [Path(sys.executable).with_name("skillcull"), *arguments]
    environment = {"HOME": str(home), "PATH": "/usr/bin:/bin", "HF_HUB_OFFLINE": "1"}
    return subprocess.check_output(command, cwd=home / "api", env=environment, text=True)


def read_settings(home: Path) -> dict[Path, bytes]:
    return {path: path.read_bytes() for pattern in SETTINGS_PATTERNS for path in home.glob(pattern)}


def request_skill(agent, name: str) -> str:
    """Request skill `name` as a user of `agent` would, and return all that the model received."""
    if agent.program == "claude":
        return agent.run(f"/{name}").seen
    if agent.program == "opencode":
        return agent.run("Go", flags=["--command", name]).seen
    steps = [McpStep("skillcull", "read_skill", {"name": name})]
    return agent.run(f"Use the {name} skill", steps).seen


def compare_savings(data_directory: Path, tokenizer: Path, home: Path) -> None:
    write_home(data_directory, home, skill_count=53, day_count=30)
    agents = {harness: cls(home, home / "api") for harness, cls in AGENT_CLASSES.items()}
    for agent in agents.values():
        agent.prepare()
    (home / ".agents").mkdir()
    (home / ".agents/skills").symlink_to(home / ".claude/skills")
    run_skillcull(home, "import")
    run_skillcull(home, "install", "codex", "gemini", "--yes")
    before = {harness: join_strings(a.run("Hello").requests[0]) for harness, a in agents.items()}
    settings = read_settings(home)
    report = json.loads(run_skillcull(home, "report", "--json"))
    proposals = [proposal for proposal in report["proposals"] if proposal["action"] == "unlist"]
    print(run_skillcull(home, "apply", "--yes"))
    names = [proposal["skill"] for proposal in proposals]
    texts = {name: (home / ".claude/skills" / name / "SKILL.md").read_text() for name in names}
    # A client's command runs the inline shell commands of a skill, so request one that has none.
    requested_name = next(name for name in names if "!`" not in texts[name])
    body_line = max(texts[requested_name].split("---", 2)[2].splitlines(), key=len).strip()
    for harness, agent in agents.items():
        after = join_strings(agent.run("Hello").requests[0])
        old_count, new_count = count_tokens(tokenizer, [before[harness], after])
        promised = sum(p["tokens_saved_by_agent"].get(harness, 0) for p in proposals)
        remaining = [name for name in names if after.count(name) >= before[harness].count(name) > 0]
        print(
            f"{harness}: promised {promised:,} tokens, and the request lost "
            f"{old_count - new_count:,} of {old_count:,}. Still listed: {remaining}. "
            f"Reachable: {body_line in request_skill(agent, requested_name)}.",
            flush=True,
        )
    run_skillcull(home, "rollback")
    print(f"Settings are identical after the rollback: {read_settings(home) == settings}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        compare_savings(Path(sys.argv[1]), Path(sys.argv[2]), Path(directory).resolve())
