"""Time skillcull and its peer through MCP: search_speed.py DATA PEER_PROGRAM [SIZE]...

Every fourth skill has a contract. skillcull logs each search and read.
"""

import json
import random
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median

from common import compute_percentile, load_records, write_skills
from servers import PeerClient, SkillcullClient, run_skillcull, start_bare_server

CONTRACT = 'os: [linux, macos]\nbins: {git: ">=2"}\n'
START_COUNT = 5
CALL_COUNT = 300


def measure_latencies_ms(function, inputs) -> list[float]:
    latencies = []
    for argument in inputs:
        start = time.perf_counter()
        function(argument)
        latencies.append(1000 * (time.perf_counter() - start))
    return latencies


def measure_server(start_server, tasks: list[str], names: list[str]) -> dict[str, float]:
    handshake_ratios, first_result_seconds = [], []
    for _ in range(START_COUNT):
        with start_bare_server() as baseline:
            pass
        with start_server() as server:
            server.find_skills(tasks[0], 5)
            first_result_seconds.append(time.perf_counter() - server.start_time)
            handshake_ratios.append(server.handshake_seconds / baseline.handshake_seconds)
    with start_server() as server:
        server.wait_until_idle()
        server.find_skills(tasks[0], 5)
        searches = measure_latencies_ms(lambda task: server.find_skills(task, 5), tasks)
        reads = measure_latencies_ms(server.read_skill, names)
        tools = json.dumps(server.send_request("tools/list", {})["tools"], separators=(",", ":"))
        return {
            "Handshake, against a bare SDK server": median(handshake_ratios),
            "Start to first result, s": median(first_result_seconds),
            "Search, median, ms": median(searches),
            "Search, p99, ms": compute_percentile(searches, 0.99),
            "Read, median, ms": median(reads),
            "Peak memory, MB": server.get_peak_megabytes(),
            "Idle, % of a core": server.process.cpu_percent(10),
            "Tools and instructions, bytes": len(tools + server.instructions),
        }


def measure_reindex_seconds(skills: Path, home: Path) -> float:
    with SkillcullClient(skills, home) as server:
        server.wait_until_idle()
        start = time.perf_counter()
        with next(skills.glob("*/SKILL.md")).open("a") as file:
            file.write("\n# Zyzzyva\n")
        while not server.find_skills("zyzzyva", 1):
            time.sleep(0.05)
        return time.perf_counter() - start


def main(data_directory: Path, peer_program: str, size: int, temp_directory: Path) -> None:
    skills, home, rng = (
        temp_directory / "skills",
        temp_directory / "home",
        random.Random(size),
    )
    write_skills(data_directory, skills, size)
    for directory in sorted(skills.iterdir())[::4]:
        (directory / "contract.yaml").write_text(CONTRACT)
    tasks = [
        task["text"]
        for task in rng.sample(load_records(data_directory / "queries.jsonl.gz"), CALL_COUNT)
    ]
    (index_ms,) = measure_latencies_ms(lambda _: run_skillcull(skills, home, "index"), [None])
    with PeerClient(skills, peer_program) as server:  # read only skills that both servers have
        names = [rng.choice(server.find_skills(task, 5) or ["pdf"]) for task in tasks]
    skillcull_results = measure_server(partial(SkillcullClient, skills, home), tasks, names)
    peer_results = measure_server(partial(PeerClient, skills, peer_program), tasks, names)
    print(f"\n| {size:,} skills | skillcull | Peer | Ratio |")
    for metric, value in skillcull_results.items():
        peer_value = peer_results[metric]
        print(f"| {metric} | {value:.2f} | {peer_value:.2f} | {peer_value / (value or 1):.1f} |")
    print(f"First index, with embeddings: {index_ms / 1000:.1f} s")
    print(f"An edit is searchable after {measure_reindex_seconds(skills, home):.1f} s", flush=True)


if __name__ == "__main__":
    for size in sys.argv[3:] or (100, 2315, 20_000):
        with tempfile.TemporaryDirectory() as directory:
            main(Path(sys.argv[1]), sys.argv[2], int(size), Path(directory))
