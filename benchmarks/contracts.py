"""Measure the latency that contract evaluation adds to a search that returns five skills."""

import os
import statistics
import tempfile
import time
from pathlib import Path

from skillcull.contracts.evaluator import ContractEvaluator
from skillcull.contracts.probes.probe import EnvironmentProbe
from skillcull.contracts.probes.tools import save_schemas
from skillcull.core.config.home import Home
from skillcull.core.library.skill_library import SkillLibrary

CONTRACT = """
os: [linux, macos]
bins: {git: ">=2.30", sh: "*"}
files: [pyproject.toml]
python: {pydantic: ">=2"}
mcp: [{server: tracker, tool: file, arguments: {title: Bug}}]
"""


def main(temp_directory: Path) -> None:
    for index in range(5):
        (directory := temp_directory / f"skills/s{index}").mkdir(parents=True)
        (directory / "SKILL.md").write_text("# A skill")
        (directory / "contract.yaml").write_text(CONTRACT)
    os.environ["SKILLCULL_SKILLS"] = str(temp_directory / "skills")
    home = Home(temp_directory / "home")
    save_schemas(home, {"tracker": {"file": {"properties": {"title": {"type": "string"}}}}})
    with SkillLibrary(home, Path.cwd()) as library:
        evaluator, skills = (
            ContractEvaluator(library, EnvironmentProbe.from_local_process(home, Path.cwd())),
            library.list_skills(),
        )
        for label, interval_seconds, search_count in (
            ("back to back", 0, 1000),
            ("2 s apart", 2, 15),
        ):
            latencies_ms = []
            for _ in range(search_count):
                time.sleep(interval_seconds)
                start = time.perf_counter()
                assert {evaluator.evaluate_skill(skill).status for skill in skills} == {"holds"}
                latencies_ms.append(1000 * (time.perf_counter() - start))
            print(f"Searches {label}: median {statistics.median(latencies_ms):.2f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(Path(directory))
