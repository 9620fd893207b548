import io
import random
import tarfile
import zipfile

import pytest
from containers import add_tar_entry

from skillcull.sandboxes.backends.docker.skill_scan import SkillMatcher, scan_root_archive

LINES = [f"Step {number}: merge the pages of the document." for number in range(20)]
BODY = "\n".join(LINES)
SKILL = f"---\nname: pdf-tools\ndescription: Edits PDF files.\n---\n{BODY}\n".encode()
OTHER_SKILL = b"---\nname: xlsx\ndescription: Edits sheets.\n---\nUse formulas.\n"
MATCHER = SkillMatcher({"pdf-tools": {"SKILL.md": SKILL, "scripts/merge.py": b"pass"}})


def scan_files(files, workdir="/app"):
    """Scan a tree. A string value is a symlink's target, and a tuple has a hard link's."""
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as tar:
        parents = {path[:index] for path in files for index, it in enumerate(path) if it == "/"}
        for directory in sorted(parents):
            add_tar_entry(tar, directory, type=tarfile.DIRTYPE)
        for path, value in files.items():
            if isinstance(value, bytes):
                add_tar_entry(tar, path, value)
            elif isinstance(value, str):
                add_tar_entry(tar, path, type=tarfile.SYMTYPE, linkname=value)
            else:
                add_tar_entry(tar, path, type=tarfile.LNKTYPE, linkname=value[0])
    stream.seek(0)
    return scan_root_archive(stream, MATCHER, workdir)


def build_zip(path, content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(path, content)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"root/.codex/skills/PDF_Tools/skill.md": b"Old."}, ["/root/.codex/skills/PDF_Tools"]),
        ({"opt/skills/a/SKILL.md": b"---\nname: pdf-tools\n---\nOld."}, ["/opt/skills/a"]),
        ({"opt/skills/a/SKILL.md": f"---\nname: a\n---\n{BODY}".encode()}, ["/opt/skills/a"]),
        ({"app/docs/guide.md": BODY.replace("\n", "\r\n").encode()}, ["/app/docs/guide.md"]),
        ({"tmp/download": SKILL}, ["/tmp/download"]),
        ({"tmp/all.skill": build_zip("pdf-tools/SKILL.md", "Old.")}, ["/tmp/all.skill"]),
        ({"tmp/broken.skill": b"PK\x03\x04"}, []),
        (
            {"opt/pdf-tools/SKILL.md": SKILL, "a/b": "../opt/pdf-tools", "a/c": "b"},
            ["/a/b", "/a/c", "/opt/pdf-tools"],
        ),
        (
            {"opt/v1/SKILL.md": b"Old.", "root/skills/pdf-tools": "/opt/v1"},
            ["/opt/v1/SKILL.md", "/root/skills/pdf-tools"],
        ),
        (
            {"opt/pdf-tools/SKILL.md": SKILL, "x/skills/b/SKILL.md": ("opt/pdf-tools/SKILL.md",)},
            ["/opt/pdf-tools", "/x/skills/b"],
        ),
        (
            {"app/SKILL.md": SKILL, "app/scripts/merge.py": b"", "app/input.pdf": b""},
            ["/app/SKILL.md", "/app/scripts/merge.py"],
        ),
        ({"usr/lib/pdf-tools/README.md": b"A library of the same name.", "a": "a"}, []),
    ],
)
def test_finds_copies_and_keeps_the_files_of_the_task(files, expected):
    assert list(scan_files(files).copies) == expected


def test_other_skills_stay_without_their_evaluations():
    result = scan_files(
        {
            "root/skills/xlsx/SKILL.md": OTHER_SKILL,
            "root/skills/xlsx/evals/evals.json": b"[]",
            "solution/solve.sh": b":",
            "app/tests/test.sh": b":",
        }
    )
    assert result.copies == {}
    assert result.other_skills == {"/root/skills/xlsx/SKILL.md": "Edits sheets."}
    assert result.evaluation_paths == ["/root/skills/xlsx/evals", "/solution"]


def test_an_edited_document_matches_exactly_when_it_keeps_most_lines():
    generator = random.Random(0)
    for _ in range(100):
        kept = generator.sample(LINES, generator.randint(0, len(LINES)))
        text = "\n".join(f"{' ' * generator.randrange(3)}{line}\nAn insertion." for line in kept)
        expected = "pdf-tools" if len(kept) >= 14 else None
        assert MATCHER.match_file("/notes.md", text.encode()) == expected
