import pytest
import testutils

from skillcull.core.models.commit import hash_author_email

pytestmark = pytest.mark.usefixtures("database")


@pytest.fixture
def get_rewards(cli):
    return lambda: {e["id"]: e["reward"] for e in cli("export", "episodes").lines if "reward" in e}


@pytest.fixture
def commits(cli, project, tmp_path):
    first = testutils.create_repository(project)
    testutils.write_file(project / "more.py", "")
    second = testutils.commit_all(project)
    common_fields = {
        "project": str(project),
        "branch": "main",
        "commit": first,
        "time": "2020-01-01",
    }
    episodes = [
        common_fields | {"id": "edited", "changed_files": True},
        common_fields | {"id": "committed", "end_commit": second, "changed_files": True},
        common_fields | {"id": "chatted", "changed_files": False},
        common_fields
        | {"id": "later", "commit": second, "end_commit": second, "time": "2020-01-02"},
        {"id": "elsewhere", "project": "/other", "branch": "main"},
    ]
    cli("import", testutils.write_jsonl(tmp_path / "log.jsonl", episodes))
    return first, second


def test_last_selects_the_latest_episode_of_this_project(cli, commits, get_rewards):
    cli("outcome", "--last", "--reward", 1)
    assert get_rewards() == {"later": 1}


def test_commit_selects_the_episodes_that_produced_it(cli, commits, get_rewards):
    assert "No episode made" in cli("outcome", "--commit", commits[0], "--reward", 1, code=1).err
    cli("outcome", "--commit", commits[1][:8], "--reward", 0)
    assert get_rewards() == {"edited": 0, "committed": 0}


def test_branch_selects_unverified_episodes(cli, commits, get_rewards):
    cli("outcome", "edited", "--reward", 0)
    cli("outcome", "--branch", "main", "--reward", 1)
    assert get_rewards() == {"edited": 0, "committed": 1, "later": 1}


@pytest.mark.parametrize(
    ("cases", "expected"),
    [
        ("<testcase/><testcase><skipped/></testcase>", {"later": 1}),
        ("<testcase/><testcase><failure/></testcase>", {"later": 0}),
        ("<error/>", {"later": 0}),
        ("<testcase><skipped/></testcase>", {}),
        ("<testcase>", {}),
    ],
)
def test_reward_from_a_junit_file(cli, commits, get_rewards, tmp_path, cases, expected):
    cases = cases.replace("<testcase", '<testcase name="a"')
    xml = testutils.write_file(
        tmp_path / "r.xml", f"<testsuites><testsuite>{cases}</testsuite></testsuites>"
    )
    cli("outcome", "--last", "--junit", xml, code=0 if expected else 1)
    assert get_rewards() == expected


@pytest.mark.parametrize("selector", ["--last", "later"])
def test_repeated_and_shell_expanded_reports(cli, commits, get_rewards, tmp_path, selector):
    failed, passed = (
        testutils.write_file(
            tmp_path / name, f'<testsuite><testcase name="a">{body}</testcase></testsuite>'
        )
        for name, body in (("failed.xml", "<failure/>"), ("passed.xml", ""))
    )
    for reports in ([failed, "--junit", passed], [passed, failed], [tmp_path / "*.xml"]):
        assert "reward of 0" in cli("outcome", selector, "--junit", *reports).out
    assert get_rewards() == {"later": 0}


def test_last_report_skips_an_episode_that_changed_nothing(cli, project, get_rewards, tmp_path):
    episodes = [
        {"id": "work", "time": "2020-01-01", "changed_files": True, "project": str(project)},
        {"id": "thanks", "time": "2020-01-02", "changed_files": False, "project": str(project)},
    ]
    cli("import", testutils.write_jsonl(tmp_path / "log.jsonl", episodes))
    report = testutils.write_file(tmp_path / "r.xml", '<testsuite><testcase name="a"/></testsuite>')
    cli("outcome", "--last", "--junit", report)
    assert get_rewards() == {"work": 1}


def test_commit_excludes_other_authors_and_branches(cli, project, tmp_path, monkeypatch):
    parent = testutils.create_repository(project)
    own_author, other_author = map(
        hash_author_email, ("Test@example.invalid", "other@example.invalid")
    )
    episodes = {
        "ours": {"author": own_author, "branch": "fix"},
        "other branch": {"author": own_author, "branch": "experiment"},
        "other author": {"author": other_author, "branch": "fix"},
        "other commit": {"author": own_author, "branch": "fix", "end_commit": "f" * 40},
        "unknown member": {"member": "other", "branch": "main"},
    }
    lines = [{"id": id_, "commit": parent, **fields} for id_, fields in episodes.items()]
    cli("import", testutils.write_jsonl(tmp_path / "log.jsonl", lines))
    testutils.run_git(project, "switch", "-c", "fix")
    testutils.write_file(project / "app.py", "fixed")
    testutils.commit_all(project)
    testutils.run_git(tmp_path, "clone", "--depth=1", project.as_uri(), "shallow")
    monkeypatch.chdir(tmp_path / "shallow")
    for _ in range(2):
        assert "for ours." in cli("outcome", "--commit", "HEAD", "--reward", 1).out
    testutils.run_git(project, "commit", "--amend", "-m", "Another")
    monkeypatch.chdir(project)
    cli("outcome", "--commit", "HEAD", "--reward", 0, code=1)
