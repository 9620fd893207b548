import pytest

from skillcull.core.utils.object_store import ObjectStore
from skillcull.shadow.lifecycle.diffs import diff_versions


@pytest.fixture
def diff_files(tmp_path):
    store = ObjectStore(tmp_path / "objects")

    def save_version(name, files):
        return store.save_version(name, {path: store.save_file(c) for path, c in files.items()})

    return lambda old, new: diff_versions(
        store, save_version("parent", old), save_version("child", new)
    )


def test_every_kind_of_change(diff_files):
    old = {"SKILL.md": b"a\n-- b\n", "gone.sh": b"x\n", "same": b"s"}
    new = {"SKILL.md": b"a\r\nc\r\n", "logo.png": b"\0\1", "same": b"s"}
    assert [line for line in diff_files(old, new) if line.text[:2] != "@@"] == [
        ("file", "SKILL.md"),
        ("same", " a"),
        ("removed", "--- b"),
        ("added", "+c"),
        ("file", "gone.sh (removed)"),
        ("removed", "-x"),
        ("file", "logo.png (new)"),
        ("note", "It is binary, or too large to compare."),
    ]


def test_long_diff_is_truncated_with_a_note(diff_files):
    lines = diff_files({}, {"SKILL.md": b"line\n" * 5000})
    assert (len(lines), lines[-1].text) == (301, "The rest is left out.")


def test_missing_version_gives_a_note(tmp_path):
    assert "not kept" in diff_versions(ObjectStore(tmp_path), "aaaa", "bbbb")[0].text
