"""The files in `stored/` were written by commit c5d18b5. An interrupted run must still resume."""

import json
from pathlib import Path

from skillcull.trainer.full_mode.evolution import EvolvingLibrary
from skillcull.trainer.jobs.job import RunDirectory

STORED_DIRECTORY = Path(__file__).with_name("stored")


def test_job_serializes_to_the_same_bytes_so_the_run_name_is_unchanged():
    run = RunDirectory(STORED_DIRECTORY)
    assert run.load_job().model_dump_json() == run.job_path.read_text()


def test_checkpoint_library_keeps_its_keys():
    content = (STORED_DIRECTORY / "library.json").read_bytes()
    library = EvolvingLibrary.from_json(content)
    assert library.statuses["a"].state == "retired"
    assert json.loads(library.to_json()).keys() == json.loads(content).keys()
    assert EvolvingLibrary.from_json(library.to_json()) == library
