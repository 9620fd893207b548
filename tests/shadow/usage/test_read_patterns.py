import json
import time
from datetime import UTC, datetime, timedelta

import pytest
from testutils import publish_decision, write_skill

from skillcull.core.config.settings import save_setting
from skillcull.core.ledger.episodes.storage import record_episodes
from skillcull.core.ledger.tokens import TokenOwner, issue_token
from skillcull.core.models.episode import Episode, Offer, Read
from skillcull.core.operations.workspace import open_workspace
from skillcull.shadow.usage.read_patterns import find_read_problems
from skillcull.shadow.usage.read_patterns.catch_all import find_catch_all_phrases
from skillcull.shadow.usage.scope import UNFILTERED, ReportScope
from skillcull.shadow.usage.skill_usage import AgentListing, summarize_library_usage

DESCRIPTIONS = {
    "starter": "Use when starting any conversation. Explains how to find playbooks.",
    "pdf": "Merge, split and rotate PDF files.",
    "mail": "Sort unread mail into folders.",
    "figma": "Create and update Figma components and design tokens.",
}
PDF_BODY = "Merge, split or rotate PDF files with qpdf. Add a watermark. A watermark needs qpdf."
PDF_PROMPTS = [
    "Merge the Zorbex PDF files and add a watermark",
    "Split this PDF and rotate it, with a watermark",
    "Rotate and merge the scanned PDF files",
]
SUBJECTS = (
    *("postgres index", "nginx proxy", "kafka consumer", "redis cache", "oauth login"),
    *("terraform module", "cron schedule", "graphql resolver", "helm chart", "stripe webhook"),
)
UNRELATED_PROMPTS = [f"Repair the Zorbex {subject}" for subject in SUBJECTS]


@pytest.fixture(autouse=True)
def root(user_home):
    directory = user_home / ".claude/skills"
    for name, description in DESCRIPTIONS.items():
        write_skill(directory, name, description, PDF_BODY if name == "pdf" else "Step one.")
    return directory


def create_episodes(prompts, read=None, via="native", **fields):
    """Return one conversation for each of `prompts`, which lists every skill."""
    defaults = {
        "harness": "claude-code",
        "time": datetime.now(UTC) - timedelta(days=3),
        "offers": [Offer(skill=name, offered=True) for name in DESCRIPTIONS],
        "reads": [Read(skill=read, via=via)] if read else [],
    }
    return [
        Episode(**{"id": f"{index} {prompt}", "task": prompt, **defaults, **fields})
        for index, prompt in enumerate(prompts)
    ]


def find_problems(episodes=(), scope=UNFILTERED, agents=None):
    with open_workspace() as workspace:
        with workspace.ledger.begin_write() as db:
            record_episodes(db, episodes)
        with workspace.ledger.begin_read() as db:
            library = workspace.library
            usage = summarize_library_usage(db, library)
            usage.agents = agents or {}
            return find_read_problems(db, library, library.list_skills(), usage, scope), usage


def list_problems(*arguments, **options):
    return find_problems(*arguments, **options)[0]


def test_catch_all_description_is_over_read_until_it_is_rewritten(database, root):
    episodes = create_episodes(UNRELATED_PROMPTS, "starter") + create_episodes(["Hello"])
    (problem,), usage = find_problems(episodes)
    assert (problem.kind, problem.episodes, problem.total_episodes) == ("over-read", 10, 11)
    assert problem.words == ["starting any conversation"]
    assert len(set(problem.example_prompts) & set(UNRELATED_PROMPTS)) == 3
    read_tokens = 10 * usage.skills["starter"].read_tokens
    assert problem.tokens_saved == round(read_tokens / 11)
    assert "10 of 11 episodes" in problem.message
    assert f"{read_tokens} tokens" in problem.message
    assert problem.command == "skillcull canary run starter --triggers"
    assert not list_problems(scope=ReportScope(since=time.time() - 60))
    write_skill(root, "starter", DESCRIPTIONS["starter"], "Another body.")
    assert list_problems()
    write_skill(root, "starter", "Use when asked which playbooks exist.")
    assert not list_problems()


def test_words_that_cause_needless_reads_are_named():
    prompts = [f"Update the {subject}" for subject in SUBJECTS]
    episodes = create_episodes(prompts, "figma") + create_episodes(UNRELATED_PROMPTS * 2)
    (problem,) = list_problems(episodes)
    assert (problem.skill, problem.words) == ("figma", ["update"])
    assert set(problem.example_prompts) < set(prompts)


@pytest.mark.parametrize("via", ["user", "carried", "fetched"])
def test_reads_that_the_agent_did_not_choose_are_not_over_reads(via):
    assert not list_problems(create_episodes(UNRELATED_PROMPTS, "starter", via))


def test_requested_reads_and_canary_runs_are_not_over_reads():
    requests = [f"{prompt} with the starter skill" for prompt in UNRELATED_PROMPTS]
    assert not list_problems(create_episodes(requests, "starter"))
    assert not list_problems(create_episodes(UNRELATED_PROMPTS, "starter", canary="c"))


def test_skill_on_the_users_subject_is_not_over_read(root):
    write_skill(root, "pdf", "Always use this skill. " + DESCRIPTIONS["pdf"], PDF_BODY)
    prompts = [f"Merge the PDF files on the {subject}" for subject in SUBJECTS]
    assert not list_problems(create_episodes(prompts, "pdf"))


def test_follow_up_keeps_the_subject_of_its_conversation():
    episodes = []
    for index, prompt in enumerate(UNRELATED_PROMPTS):
        episodes += create_episodes([PDF_PROMPTS[0]], id=str(index), conversation=str(index))
        episodes += create_episodes([prompt], "pdf", conversation=str(index))
    assert not list_problems(episodes)


def test_unexplained_reads_are_reported_unless_the_skill_belongs_to_the_project(project):
    write_skill(project / ".claude/skills", "django", "Conventions for Django code.")
    reads = [Read(skill=name, via="native") for name in ("django", "mail")]
    episodes = create_episodes(UNRELATED_PROMPTS, reads=reads, project=str(project))
    (problem,) = list_problems(episodes)
    assert (problem.skill, problem.words) == ("mail", [])
    assert "instruction file or hook" in problem.message


@pytest.mark.parametrize(
    ("description", "expected"),
    [
        ("Invoke before ANY response, including questions", ["before ANY response"]),
        ("Load at the start of every session.", ["at the start of every session"]),
        ("Applies on every user request until done", ["on every user request"]),
        ("Use for all tasks, regardless of topic.", ["for all tasks", "regardless of topic"]),
        ("Use whenever the user asks anything", ["asks anything"]),
        ("Always use this skill.", ["Always use this skill"]),
        ("Always use this skill when editing PDFs.", []),
        ("Use for any task involving PDFs, or for any request to sign one.", []),
        ("Use for anything related to Helm, and for all workflows.", []),
    ],
)
def test_catch_all_phrases_name_no_subject(description, expected):
    assert find_catch_all_phrases(description) == expected


def test_missed_skill_is_reported_with_its_causes(database):
    episodes = create_episodes(PDF_PROMPTS, "mail") + create_episodes(UNRELATED_PROMPTS)
    (problem,) = list_problems(episodes, agents={"claude-code": AgentListing(dropped=["pdf"])})
    assert (problem.skill, problem.kind, problem.episodes) == ("pdf", "missed", 3)
    assert (set(problem.example_prompts), problem.words) == (set(PDF_PROMPTS), ["watermark"])
    assert "drops its description" in problem.message
    assert "read mail instead" in problem.message


@pytest.mark.parametrize(
    "fields",
    [
        {"offers": [Offer(skill="pdf", offered=False, p=0.5)]},
        {"offers": [Offer(skill="mail", offered=True)]},
        {"offers": []},
        {"offers": [], "time": None, "harness": "codex"},
        {"read": "pdf", "via": "carried"},
        {"conversation": "the same"},
        {"task": PDF_PROMPTS[0]},
        {"task": None},
    ],
    ids=[
        *("withheld", "not listed", "not yet installed", "another agent", "carried"),
        *("one conversation", "one prompt", "no prompt"),
    ],
)
def test_skill_is_not_missed(fields):
    assert not list_problems(create_episodes(PDF_PROMPTS, **fields))


def test_installed_skill_is_missed_without_a_recorded_listing_until_it_is_unlisted():
    later = datetime.now(UTC) + timedelta(minutes=1)
    assert list_problems(create_episodes(PDF_PROMPTS, offers=[], time=later))
    publish_decision("pdf", unlisted=True)
    assert not list_problems()


def test_skill_is_not_missed_if_an_equivalent_was_read(root):
    write_skill(root, "pdf-tools", "Merge, split, rotate and sign PDF files.", PDF_BODY)
    assert not list_problems(create_episodes(PDF_PROMPTS, "pdf-tools"))


def test_skill_is_not_missed_if_it_is_usually_read():
    read = create_episodes(["Merge two PDF files", "Rotate my PDF"], "pdf")
    assert not list_problems(create_episodes(PDF_PROMPTS) + read)


def test_prompts_stay_out_of_shared_reports(cli, tmp_path):
    long_prompts = [f"{prompt}\n\x1b[2J" + " please" * 40 for prompt in PDF_PROMPTS]
    problems = list_problems(
        create_episodes(UNRELATED_PROMPTS + long_prompts, "starter", project="/src/a")
    )
    assert [problem.skill for problem in problems] == ["starter", "pdf"]
    assert all(len(line) == 160 and line.isprintable() for line in problems[1].example_prompts)
    assert "Zorbex" in cli("report", "--all").out
    cli("report", "--html", tmp_path / "report.html")
    assert "zorbex" not in (tmp_path / "report.html").read_text().lower()
    assert "zorbex" not in cli("report", "--markdown").out.lower()
    assert "zorbex" not in cli("report", "--json").out.lower()

    with open_workspace() as workspace, workspace.ledger.begin_write() as db:
        issue_token(db, TokenOwner("pipeline", "ci"))
    on_server = cli("report", "--json").json
    assert on_server["usage"]["relevant_not_read"] == {"pdf": 3}
    assert "zorbex" not in json.dumps(on_server).lower()
    assert [skill["usage"]["by_project"] for skill in on_server["skills"]] == [{}] * 4


def test_catch_all_is_found_without_task_text(home):
    list_problems(create_episodes(UNRELATED_PROMPTS + PDF_PROMPTS, "starter"))
    save_setting(home, "privacy", "task_text", False)
    (problem,) = list_problems()
    assert (problem.skill, problem.example_prompts, problem.tokens_saved) == ("starter", [], 0)
