"""Compare recall with the peer's, through MCP: search_quality.py DATA PEER_PROGRAM [SPLIT]"""

import sys
import tempfile
from pathlib import Path
from statistics import mean

from common import load_records, write_skills
from servers import PeerClient, SkillcullClient, run_skillcull

DEPTHS = (1, 5, 16)
PUBLIC_BENCHMARK_SOURCES = ("skillsbench", "skillsbench-keywords", "swe-skills")


def print_recall_row(title: str, server, tasks: list[dict]) -> None:
    with server:
        server.wait_until_idle()
        results = [(task, server.find_skills(task["text"], max(DEPTHS))) for task in tasks]

    def compute_recall(depth: int, sources=None) -> float:
        graded = (x for x in results if x[0]["gold"] and (not sources or x[0]["source"] in sources))
        return mean(bool({*task["gold"]} & {*names[:depth]}) for task, names in graded)

    misleading_rate = mean(
        bool({*t["not_gold"]} & {*names[:1]}) for t, names in results if t["not_gold"]
    )
    rates = [
        *map(compute_recall, DEPTHS),
        *(compute_recall(depth, PUBLIC_BENCHMARK_SOURCES) for depth in DEPTHS),
        misleading_rate,
    ]
    print(f"| {title} | {' | '.join(f'{rate:.1%}' for rate in rates)} |", flush=True)


def main(data_directory: Path, peer_program: str, split: str, temp_directory: Path) -> None:
    skills, home = temp_directory / "skills", temp_directory / "home"
    write_skills(data_directory, skills)
    tasks = [
        task for task in load_records(data_directory / "queries.jsonl.gz") if task["split"] == split
    ]
    print(f"{sum(bool(task['gold']) for task in tasks)} tasks with a gold skill")
    print("| Server | 1 | 5 | 16 | Benchmarks' tasks: 1 | 5 | 16 | `not_gold` first |")
    run_skillcull(skills, home, "index")
    print_recall_row("skillcull", SkillcullClient(skills, home), tasks)
    (home / "settings.toml").write_text("search.meaning = false")
    print_recall_row("skillcull, by words alone", SkillcullClient(skills, home), tasks)
    print_recall_row("agent-skill-search 0.4.0", PeerClient(skills, peer_program), tasks)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(Path(sys.argv[1]), sys.argv[2], (*sys.argv[3:], "test")[0], Path(directory))
