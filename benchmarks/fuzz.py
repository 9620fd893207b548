"""Run coverage-guided fuzzing on a target of tests/support/fuzz_targets.py: fuzz.py TARGET SECONDS

Requires `--with atheris`, and tests/support on PYTHONPATH. A failing input is saved in the working
directory.
"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["skillcull"]):
    from fuzz_targets import FUZZ_TARGETS

if __name__ == "__main__":
    check, seed = FUZZ_TARGETS[sys.argv[1]]
    with tempfile.TemporaryDirectory() as corpus:
        Path(corpus, "seed").write_text(seed, "utf-8")
        options = [f"-max_total_time={sys.argv[2]}", "-timeout=5", "-print_final_stats=1"]
        atheris.Setup([sys.argv[0], corpus, *options], lambda b: check(b.decode(errors="replace")))
        atheris.Fuzz()
