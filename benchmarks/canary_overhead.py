"""Compare the time per run of `skillcull canary run` and `claude plugin eval`.

Both run the same cases with the real Claude Code, the same concurrency and a scripted model that
answers at once, so all of the time is overhead. Each whole command is timed, start-up included.
Needs SKILLCULL_TEST_AGENTS, bubblewrap, and socat for the peer.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))

from real_agents import ClaudeCode, NativeSkillStep, ShellStep, TextStep

CASE_COUNT = 4
MARKER = "Formats release notes"
WORKLOADS = {"reply": [], "shell": [ShellStep("echo ok | tee notes.txt")]}


def write_plugin(directory):
    """Write a plugin with one skill, and its cases in the peer's format."""
    files = {
        ".claude-plugin/plugin.json": '{"name": "notes"}',
        "skills/notes/SKILL.md": f"---\nname: notes\ndescription: {MARKER}.\n---\nUse a list.\n",
    }
    for index in range(CASE_COUNT):
        prompt = f"---\nallowed_tools: [Bash, Skill]\n---\nWrite release note {index}.\n"
        files[f"evals/case-{index}/prompt.md"] = prompt
        files[f"evals/case-{index}/graders/reply.md"] = "---\ntype: regex\npattern: done\n---\n"
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)


def build_command(tool, agent, workload, rounds, jobs):
    if tool == "skillcull":
        return [
            *[Path(sys.executable).with_name("skillcull"), "canary", "run", "skills/notes", "-y"],
            *["--tasks=evals", "--sandbox=local", f"--rounds={rounds}", f"--jobs={jobs}"],
        ]
    return [
        *[agent.executable, "plugin", "eval", ".", "--trust-plugin", "--no-publish"],
        *[f"--runs={rounds}", f"--concurrency={jobs}"],
        # Without a shell, the peer starts no sandbox.
        *(["--allow-tools", "Bash"] if WORKLOADS[workload] else []),
    ]


def measure_command(tool, workload, rounds, jobs):
    """Run the command in a new home. Return its run count, and its wall time per run."""

    def respond(request):
        name = "notes" if tool == "skillcull" else "notes:notes"
        reads = [NativeSkillStep(name)] if MARKER in request.text else []
        return request.select_step([*reads, *WORKLOADS[workload], TextStep("done")])

    # The peer's shell cannot write to its workspace if that is under /tmp.
    with tempfile.TemporaryDirectory(prefix="canary-overhead-", dir=Path.home()) as name:
        root = Path(name)
        (root / "tmp").mkdir()
        agent = ClaudeCode(root / "home", root / "plugin", {"TMPDIR": str(root / "tmp")})
        agent.prepare()
        write_plugin(agent.project)
        command = build_command(tool, agent, workload, rounds, jobs)
        start_time = time.perf_counter()
        run = agent.run_program(command, respond, timeout=900)
        seconds = time.perf_counter() - start_time
    assert run.returncode == 0, run.stdout + run.stderr
    requests = [request for request in run.model_requests if request.tools]
    run_count = sum(not request.tool_results for request in requests)
    results = [request.tool_results[-1] for request in requests if request.tool_results]
    assert len(results) == run_count // 2 + run_count * len(WORKLOADS[workload]), results
    for result in results:  # A failed tool call would be faster.
        assert {"ok", "Launching"} & set(result.split()), result
        assert "Exit code" not in result, result
    return run_count, seconds / run_count


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--rounds", type=int, nargs="+", default=[1, 3])
    options = parser.parse_args()
    print("workload  tool       runs  seconds per run: median (min-max)")
    for workload in WORKLOADS:
        for rounds in options.rounds:
            samples = {"skillcull": [], "peer": []}
            for _ in range(options.repeats):  # Interleaved, so that both run under the same load.
                for tool, values in samples.items():
                    values.append(measure_command(tool, workload, rounds, options.jobs))
            medians = {}
            for tool, values in samples.items():
                run_counts, seconds = zip(*values, strict=True)
                medians[tool] = median(seconds)
                print(
                    f"{workload:9} {tool:10} {median(run_counts):4.0f}  "
                    f"{medians[tool]:.3f} ({min(seconds):.3f}-{max(seconds):.3f})"
                )
            print(f"{workload:9} peer / skillcull: {medians['peer'] / medians['skillcull']:.2f}")


if __name__ == "__main__":
    main()
