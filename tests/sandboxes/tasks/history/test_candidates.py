import pytest
from testutils import create_repository, run_git, write_file

from skillcull.core.models.episode import Episode, Read
from skillcull.sandboxes.tasks.history.candidates import list_candidates
from skillcull.sandboxes.tasks.history.environments import narrow_to_subproject
from skillcull.sandboxes.tasks.history.prompts import choose_prompt
from skillcull.sandboxes.tasks.history.relevance import select_relevant

SOLUTION_LINE = "return sorted(entries, key=expiry)[0]"


@pytest.fixture
def commit(project):
    create_repository(project)

    def create_commit(message, *paths, content=None):
        for path in paths:
            write_file(project / path, content or f"# {message}\n")
        run_git(project, "add", "-A")
        run_git(project, "commit", "--allow-empty-message", "-m", message)
        return run_git(project, "rev-parse", "HEAD")

    return create_commit


def test_only_small_changes_to_tests_and_source_are_candidates(project, commit):
    commit("Source only", "app.py")
    commit("Tests and documentation", "tests/test_app.py", "README.md", ".github/ci.yml")
    commit("Large", "app.py", "tests/test_app.py", content="line\n" * 700)
    parent = commit("Shrink", "app.py")
    commit("Fix it\n\nWhy.\n\nSigned-off-by: A <a@example.com>", "na me\té.py", "test_new.py")
    commit("Unrelated", "other.py")
    commit("", "app.py", "tests/test_app.py", content="x")
    unnamed, fix = list_candidates(project)
    assert (fix.message, fix.start.commit) == ("Fix it\n\nWhy.", parent)
    assert (fix.source_paths, fix.test_paths) == (("na me\té.py",), ("test_new.py",))
    assert unnamed.message == ""


def test_episode_replaces_its_commits_and_gives_its_prompt(project, commit):
    first = commit("Start", "app.py")
    commit("One", "app.py", "test_app.py")
    second = commit("Two", "app.py", "test_app.py")
    third = commit("Committed by the user", "app.py", "test_app.py")
    fourth = commit("Made in two episodes", "app.py", "test_app.py")
    commit("Confirmed", "app.py", "test_app.py")
    changes = [
        ("Add sorting.", first, second),
        ("Add paging.", second[:8], second),
        ("Add half of filtering.", third, third),
        ("Add the other half.", third, third),
        ("Yes, go ahead", fourth, None),
        ("Lost in a rebase.", "1" * 40, "2" * 40),
    ]
    episodes = [
        Episode(id=task, task=task, commit=start, end_commit=end, changed_files=True)
        for task, start, end in changes
    ]
    episodes[0].reads = [Read(skill="pdf")]
    candidates = list_candidates(project, episodes)
    assert [(c.logged_prompt, c.subject) for c in candidates] == [
        ("Add sorting.", "Two"),
        ("Add paging.", "Committed by the user"),
        (None, "Confirmed"),
        (None, "Made in two episodes"),
    ]
    assert candidates[0].start.commit == first
    assert select_relevant(candidates, "pdf", "Fill in PDF forms.") == candidates[:1]


def test_relevance_follows_topic_and_language(project, commit):
    messages = ["Fix LRU cache eviction", "Expire cache entries by TTL", "Add a FIFO cache"]
    for message in [*messages, "Parse dates", "Fix the state of the parser", "Support emoji"]:
        commit(message, "library.py", "test_library.py")
    commit("Fix the LRU cache", "skills/caching/SKILL.md", "skills/caching/lru.py", "test_lru.py")
    candidates = list_candidates(project)

    def select_subjects(name, description):
        return {c.subject for c in select_relevant(candidates, name, description)}

    assert select_subjects("caching", "Design caches: TTL, LRU and eviction.") == set(messages)
    assert len(select_subjects("python-style", "Conventions for writing Python code.")) >= 3
    assert not select_subjects("terraform", "Write Terraform modules, and fix state drift.")
    assert not select_subjects("", "")


def test_change_in_a_monorepo_is_narrowed_to_its_package(project, commit):
    commit("Start", "services/api/go.mod")
    commit("Fix", "services/api/db/db.go", "services/api/db/db_test.go")
    candidate = narrow_to_subproject(list_candidates(project)[0])
    assert (list(candidate.start.paths), candidate.test_paths) == (["go.mod"], ("db/db_test.go",))


def test_written_prompt_is_labelled_cached_and_never_quotes_the_solution(project, commit, tmp_path):
    write_file(project / "test_app.py", "assert evict([]) is None\n")
    commit("Evict the oldest", "app.py", content=f"def evict(entries):\n    {SOLUTION_LINE}\n")
    [candidate] = list_candidates(project)
    replies = [f"Write `{SOLUTION_LINE}`.", "Add `def evict(entries):` to app.py."]
    requests = []

    def complete_text(request):
        requests.append(request)
        return replies[len(requests) - 1]

    assert choose_prompt(candidate, None, tmp_path / "cache").source == "commit-message"
    for writer in (complete_text, complete_text, None):
        assert choose_prompt(candidate, writer, tmp_path / "cache") == (replies[1], "model-written")
    assert len(requests) == 2
    assert "assert evict([])" in requests[0]
    fallback = choose_prompt(candidate, lambda _: replies[0], tmp_path / "other")
    assert (fallback.source, fallback.text[-16:]) == ("commit-message", "Evict the oldest")
