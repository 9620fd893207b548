import json

import pytest
import testutils

pytestmark = pytest.mark.usefixtures("database")


FULL_EPISODE = {
    "id": "e1",
    "time": "2027-01-02T10:00:00Z",
    "conversation": "c1",
    "task": "Add a café column",
    "task_id": "t7",
    "task_type": "migrations",
    "harness": "codex",
    "model": "m",
    "offers": [
        {"skill": "zebra", "offered": True, "p": 0.5},
        {"skill": "alembic", "offered": False, "p": None},
    ],
    "reads": ["zebra", "alembic", "zebra"],
    "reward": 1,
    "source": "verified",
    "team": {"name": "data"},
}
SKILLRL_LIBRARY = {
    "general_skills": [
        {"skill_id": "g1", "title": "Look: First", "principle": "Look.", "when_to_apply": "Always"}
    ],
    "task_specific_skills": {
        "heat": [{"skill_id": "../h1", "title": "Microwave", "principle": "Open the microwave."}]
    },
    "query_type_skills": {"compare": [{"skill_id": 7, "title": "Microwave", "principle": "Two."}]},
}


def test_episodes_round_trip(cli, tmp_path):
    cli("import", testutils.write_jsonl(tmp_path / "in.jsonl", [FULL_EPISODE, {"id": "bare"}]))
    assert cli("export", "episodes").lines == [
        FULL_EPISODE,
        {"id": "bare", "offers": [], "reads": []},
    ]


def test_details_round_trip_to_another_home(cli, tmp_path, skills, monkeypatch):
    testutils.write_skill(skills, "zebra")
    cli("import", testutils.write_jsonl(tmp_path / "in.jsonl", [FULL_EPISODE]))
    cli("outcome", "e1", "--reward", "0")
    exported = cli("export", "episodes")
    assert exported.lines[0]["reward"] == 0
    for _ in range(2):
        cli("import", testutils.write_file(tmp_path / "out.jsonl", exported.out))
        assert cli("export", "episodes").out == exported.out
        monkeypatch.setenv("SKILLCULL_HOME", str(tmp_path / "other"))


def test_import_is_idempotent(cli, tmp_path):
    path = testutils.write_jsonl(tmp_path / "in.jsonl", [FULL_EPISODE, FULL_EPISODE])
    assert "Imported 1 episode" in cli("import", path).out
    assert "Imported 0 episodes" in cli("import", path).out
    assert cli("export", "episodes").lines == [FULL_EPISODE]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_windows_encodings_and_line_endings(cli, tmp_path, encoding):
    text = f"\r\n{json.dumps(FULL_EPISODE, ensure_ascii=False)}\r\n\r\n"
    cli("import", testutils.write_file(tmp_path / "in.jsonl", text.encode(encoding)))
    assert cli("export", "episodes").lines == [FULL_EPISODE]


@pytest.mark.parametrize(
    ("line", "expected_error"),
    [
        ('{"task": "x"}', "id: Field required"),
        ('{"id": "x", "reward": 2}', "reward: "),
        ('{"id": "x", "reward": NaN}', "reward: "),
        ('{"id": "x", "time": "01/02/2027"}', "time: "),
        ('{"id": "x", "source": "guessed"}', "source: "),
        ('{"id": "x", "offers": [{"skill": "a", "offered": true, "p": 7}]}', "offers[0].p: "),
        ('{"id": "x", "offers": [{"skill": "a", "offered": false, "p": 1}]}', "offers[0]: "),
        ('{"id": "x", "reads": [{}]}', "reads[0]: "),
        ('{"id": "e1", "task": "Another task"}', "task: an earlier episode"),
        ('{"id": "e1", "reward": 0, "source": "verified"}', "reward: an earlier episode"),
        ('{"id": "x"', "Invalid JSON"),
        ("[", "expected JSON Lines"),
        pytest.param('{"id": "x", "a": ' + "[" * 9999, "Invalid JSON: recursion", id="deep"),
        pytest.param('{"id": "' + "x" * 11 * 2**20, "a line may be 10 MB", id="oversized"),
    ],
)
def test_invalid_line_is_reported_and_nothing_is_imported(cli, tmp_path, line, expected_error):
    testutils.write_jsonl(tmp_path / "logs/a.jsonl", [{"id": n} for n in range(1500)])
    testutils.write_file(tmp_path / "logs/b.jsonl", f"{json.dumps(FULL_EPISODE)}\n\n{line}\n")
    assert f"b.jsonl, line 3: {expected_error}" in cli("import", tmp_path / "logs", code=1).err
    assert cli("export", "episodes").out == ""


def test_a_reward_with_no_source_is_only_a_claim(cli, tmp_path):
    result = cli("import", testutils.write_jsonl(tmp_path / "in.jsonl", [{"id": "e", "reward": 1}]))
    assert "decide nothing" in result.err
    assert cli("export", "episodes").lines[0]["source"] == "claimed"


def test_secrets_are_redacted_before_storage(cli, tmp_path, home):
    episode = {"id": "e", "task": "log in, password=hunter2", "env": {"api_key": "hunter2"}}
    cli("import", testutils.write_jsonl(tmp_path / "in.jsonl", [episode]))
    assert not [p for p in home.path.rglob("*") if p.is_file() and b"hunter2" in p.read_bytes()]


def test_a_skillrl_library_becomes_skills(cli, tmp_path, library, skills):
    path = testutils.write_file(tmp_path / "bank.json", json.dumps(SKILLRL_LIBRARY, indent=2))
    for _ in range(2):
        assert "Imported 3 skills" in cli("import", path).out
    assert library.refresh().list_names() == ["look-first", "microwave-7", "microwave-h1"]
    assert library.get("g1").description == "Look. When to apply: Always"


def test_invalid_skillrl_library_error_names_the_field(cli, tmp_path, library):
    invalid_library = SKILLRL_LIBRARY | {
        "query_type_skills": {"compare": [{"skill_id": "c", "title": "T"}]}
    }
    result = cli(
        "import", testutils.write_file(tmp_path / "bank.json", json.dumps(invalid_library)), code=1
    )
    assert "query_type_skills.compare[0].principle" in result.err
    assert library.refresh().list_names() == []


@pytest.mark.parametrize(("id_", "reward"), [("nope", "1"), ("e1", "1.5"), ("e1", "nan")])
def test_invalid_outcome_is_rejected(cli, tmp_path, id_, reward):
    cli("import", testutils.write_jsonl(tmp_path / "in.jsonl", [FULL_EPISODE]))
    assert cli("outcome", id_, "--reward", reward, code=1).err.startswith("Error: ")
    assert cli("export", "episodes").lines == [FULL_EPISODE]
