"""Measure the redactor's recall, its effect on published text and its speed: redaction.py DATA"""

import sys
import time
from pathlib import Path
from random import Random

from common import load_records

from skillcull.contracts.lint.rules.secrets import check_secrets
from skillcull.core.redaction.redactor import redact

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
from secret_forms import generate_samples

SEED_COUNT = 100
ADVERSARIAL_UNITS = ("key=", "token=a(", "://a:", "mysql -p", "eyJ-", "-----BEGIN PRIVATE KEY-----")


def measure_cpu_seconds(texts: list[str]) -> float:
    start = time.process_time()
    for text in texts:
        redact(text)
    return time.process_time() - start


def main(data_directory: Path) -> None:
    samples = [sample for seed in range(SEED_COUNT) for sample in generate_samples(Random(seed))]
    leak_count = sum(value in redact(text) for text, value in samples)
    print(f"{len(samples) // SEED_COUNT} forms: {leak_count:,} of {len(samples):,} values leak")

    tasks = [query["text"] for query in load_records(data_directory / "queries.jsonl.gz")]
    changed_count = sum(redact(task) != task for task in tasks)
    print(f"Tasks: {changed_count} of {len(tasks):,} changed ({changed_count / len(tasks):.2%})")
    print(f"Tasks: {1e6 * measure_cpu_seconds(tasks) / len(tasks):.0f} microseconds each")

    skills = [skill["raw"] for skill in load_records(data_directory / "skills.jsonl.gz")]
    reported_count = sum(any(check_secrets(skill)) for skill in skills)
    print(f"Skills: check reports a secret in {reported_count} of {len(skills):,}")

    for size in (200_000, 10_000_000):
        ordinary = measure_cpu_seconds(["\n".join(skills)[:size]])
        worst = max(measure_cpu_seconds([unit * (size // len(unit))]) for unit in ADVERSARIAL_UNITS)
        print(f"{size:,} characters: {ordinary:.2f} s for skills, {worst:.2f} s adversarial")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
