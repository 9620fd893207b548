"""Check the token estimate and the promised savings: token_estimates.py DATA [TOKENIZER]

1. The estimate against the growth of input tokens between requests in real transcripts.
2. The estimate against o200k_base, on published skills that it was not fitted to.
3. The promised saving against the requests of each real client, with a scripted model.

2 and 3 need TOKENIZER, a directory in which `npm install gpt-tokenizer` was run. 3 also needs
SKILLCULL_TEST_AGENTS.
"""

import json
import os
import random
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from unittest.mock import patch

from common import compute_percentile, load_records

from skillcull.core.operations.workspace import open_workspace
from skillcull.core.utils.frontmatter import parse_document
from skillcull.plugin.harnesses.native_listings import load_native_listings
from skillcull.shadow.usage.skill_usage import compute_listing_savings, summarize_library_usage
from skillcull.shadow.usage.tokens import estimate_tokens

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
from real_agents import ClaudeCode, Codex, GeminiCli, OpenCode
from real_agents.model import join_strings

TOKENS_PER_TOOL_CALL = 85
"""The markup of a call and its result: the growth in the steps that have almost no text."""
MIN_GROWTH = 500
FITTED_SKILL_COUNT = 900
COUNT_SCRIPT = """
const {encode} = require('gpt-tokenizer/cjs/encoding/o200k_base');
const texts = JSON.parse(require('fs').readFileSync(0));
console.log(JSON.stringify(texts.map(t => encode(t, {disallowedSpecial: new Set()}).length)));
"""
CODEX_DESCRIPTIONS = (".codex/config.toml", "[features]\nomit_skill_descriptions = false\n")
CLAUDE_200K = (".claude/settings.json", '{"model": "claude-sonnet-4-6"}')
CLIENTS = [
    ("claude-code", ClaudeCode, ".claude", None),
    ("claude-code", ClaudeCode, ".claude", CLAUDE_200K),
    ("codex", Codex, ".agents", None),
    ("codex", Codex, ".agents", CODEX_DESCRIPTIONS),
    ("gemini-cli", GeminiCli, ".gemini", None),
    ("opencode", OpenCode, ".config/opencode", None),
]


def extract_text(content) -> str:
    """Raise `LookupError` for content whose size the transcript does not show."""
    match content:
        case str():
            return content
        case list():
            return "\n".join(map(extract_text, content))
        case {"type": "text", "text": text} | {"type": "tool_result", "content": text}:
            return extract_text(text)
        case {"type": "tool_use", "input": arguments}:
            return "\n".join(f"{key} {value}" for key, value in arguments.items())
        # The signature encodes the whole thinking. A much longer one means the text is a summary.
        case {"thinking": text, "signature": signature} if len(signature) < 1.5 * len(text) + 300:
            return text
    raise LookupError(content["type"])


def iter_growth_steps(path: Path) -> Iterator[tuple[str, int]]:
    """Yield the text between two consecutive requests, and the tokens that it added."""
    previous_id, previous_total, blocks = None, 0, []
    for line in path.read_text().splitlines():
        message = json.loads(line).get("message") or {}
        if "usage" in message and message["id"] != previous_id:
            total = sum(n for key, n in message["usage"].items() if key.endswith("input_tokens"))
            markup = TOKENS_PER_TOOL_CALL * sum(block["type"] == "tool_use" for block in blocks)
            try:
                if previous_id and (growth := total - previous_total - markup) >= MIN_GROWTH:
                    yield extract_text(blocks), growth
            except LookupError:
                pass
            previous_id, previous_total, blocks = message["id"], total, []
        blocks += message.get("content", [])


def print_errors(label: str, samples: list[tuple[str, int]], is_claude: bool) -> None:
    print(f"{label} ({len(samples)} texts, {sum(count for _, count in samples):,} tokens)")
    for name, estimate in (
        ("estimate", lambda text: estimate_tokens(text, is_claude=is_claude)),
        ("characters / 4", lambda text: len(text) / 4),
    ):
        errors = [abs(estimate(text) / count - 1) for text, count in samples]
        bias = sum(estimate(text) for text, _ in samples) / sum(count for _, count in samples) - 1
        worst = compute_percentile(errors, 0.9)
        print(f"  {name}: median error {median(errors):.1%}, p90 {worst:.1%}, total {bias:+.1%}")


def count_tokens(tokenizer: Path, texts: list[str]) -> list[int]:
    command = ["node", "-e", COUNT_SCRIPT]
    return json.loads(
        subprocess.check_output(command, cwd=tokenizer, input=json.dumps(texts).encode())
    )


def check_client(client: tuple, skills: list[dict], tokenizer: Path, directory: Path) -> None:
    """Retire two thirds of `skills`, and compare the request before and after."""
    harness, agent_class, skills_directory, setting = client
    agent = agent_class(directory / "home", directory / "project")
    agent.prepare()
    if setting:
        path = agent.home / setting[0]
        path.write_text((path.read_text() if path.suffix == ".toml" else "") + setting[1])
    for skill in skills:
        path = agent.home / skills_directory / "skills" / skill["folder"] / "SKILL.md"
        path.parent.mkdir(parents=True)
        path.write_text(skill["raw"])
    with (
        patch.dict(os.environ, agent.env, clear=True),
        open_workspace(project=agent.project) as workspace,
        workspace.ledger.begin_read() as db,
    ):
        listings = load_native_listings(workspace.library)
        usage = summarize_library_usage(db, workspace.library, listings=listings)
    names = random.Random(0).sample(sorted(usage.skills), len(usage.skills) * 2 // 3)
    promised = compute_listing_savings(usage, names)[harness]
    before = join_strings(agent.run("Hello").requests[0])
    assert agent.run_skillcull("retire", *names, respond=None).returncode == 0
    after = join_strings(agent.run("Hello").requests[0])
    counts = count_tokens(tokenizer, [before, after])
    estimates = [estimate_tokens(t, is_claude=harness == "claude-code") for t in (before, after)]
    listing = usage.agents[harness]
    print(
        f"{harness} {setting[1].split()[-3:] if setting else ''}, {len(skills)} skills: "
        f"promised {promised}; the request shrank by {estimates[0] - estimates[1]} estimated, "
        f"{counts[0] - counts[1]} o200k_base; "
        f"{len(listing.truncated)} truncated, {len(listing.dropped)} dropped",
        flush=True,
    )


def main(data_directory: Path, tokenizer: Path | None) -> None:
    paths = sorted((data_directory / "transcripts").glob("*.jsonl"))
    steps = [step for path in paths for step in iter_growth_steps(path)]
    print_errors("Real transcripts", steps, is_claude=True)
    print_errors("Of those, skills' text", [s for s in steps if "Base directory" in s[0]], True)
    if not tokenizer:
        return
    skills = load_records(data_directory / "skills.jsonl.gz")
    random.Random(0).shuffle(skills)
    skills = skills[FITTED_SKILL_COUNT:]
    documents = [parse_document(skill["raw"]) for skill in skills]
    bodies = [body for _, body in documents if body.strip()]
    queries = [row["query"] for row in load_records(data_directory / "triggers.jsonl.gz")]
    for label, texts in {
        "Descriptions": [f"- {f.get('name')}: {f.get('description')}\n" for f, _ in documents],
        "Bodies": bodies,
        "Code blocks": [b for t in bodies for b in t.split("```")[1::2] if len(b) > 500],
        "CJK queries": [q for q in queries if len(re.findall("[\u3000-\ud7af]", q)) > 10],
    }.items():
        samples = list(zip(texts, count_tokens(tokenizer, texts), strict=True))
        print_errors(label, samples, is_claude=False)
    for size in (50, 200):
        for client in CLIENTS:
            with tempfile.TemporaryDirectory() as directory:
                check_client(client, skills[:size], tokenizer, Path(directory))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]) if len(sys.argv) > 2 else None)
