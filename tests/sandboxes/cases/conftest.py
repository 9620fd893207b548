import json

import pytest


@pytest.fixture
def write_files(tmp_path):
    """Write files under `tmp_path`. A value that is not text or bytes is written as JSON."""

    def write(files):
        for name, content in files.items():
            if not isinstance(content, str | bytes):
                content = json.dumps(content, ensure_ascii=False)
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)

    return write


@pytest.fixture
def skill_directory(tmp_path, write_files):
    write_files({"tidy-csv/SKILL.md": "---\nname: tidy-csv\ndescription: Tidies CSV.\n---\nBody"})
    return tmp_path / "tidy-csv"
