"""The arms that a name, a path, a ref or an instruction file gives."""

import pytest
from testutils import commit_all, create_repository, write_file, write_skill

from skillcull.core.errors import InvalidInputError, NotFoundError
from skillcull.core.operations.workspace import open_workspace
from skillcull.shadow.canary.subjects.instructions import build_instruction_subject
from skillcull.shadow.canary.subjects.lookup import find_instruction_file, find_skill
from skillcull.shadow.canary.subjects.skills import build_skill_subject

INSTRUCTIONS = """\
# Project
Be brief.
## 🧪 Testing
Run make test.
```sh
# Style
```
### Flaky tests
Retry once.
## Style
Use tabs.
"""


def build_subject(argument, **options):
    with open_workspace() as workspace:
        return build_skill_subject(workspace, find_skill(workspace, str(argument)), **options)


def test_name_and_each_path_form_give_the_same_subject(skills, project):
    directory = write_skill(skills, "pdf")
    (project / "link").symlink_to(directory)
    arguments = ["pdf", directory, f"{directory}/", directory / "SKILL.md", "../skills/pdf", "link"]
    subjects = [build_subject(argument) for argument in [*arguments, skills]]
    assert {(subject.name, subject.directory) for subject in subjects} == {("pdf", directory)}


def test_uninstalled_skill_is_not_evidence_on_its_installed_namesake(skills, project):
    write_skill(skills, "pdf", body="Installed.")
    assert build_subject(write_skill(project / "a", "pdf", body="Other.")).name.startswith("pdf@")
    assert build_subject(write_skill(project / "b", "pdf", body="Installed.")).name == "pdf"
    with pytest.raises(InvalidInputError, match="contains 2 skills"):
        build_subject(project)
    with pytest.raises(NotFoundError, match="no such directory"):
        build_subject("./absent")


def test_no_arm_has_the_evaluation_files(skills, home):
    directory, other = write_skill(skills, "pdf"), write_skill(skills, "other")
    write_file(directory / "evals/evals.json", "[]")
    write_file(other / "evals/evals.json", "[]")
    write_file(directory / "scripts/fill.py", "pass")
    with open_workspace() as workspace:
        subject = build_subject("pdf", shared_skills=[workspace.get_skill("other")])
    listing = {name: sorted(files) for name, files in subject.treated.skills.items()}
    assert listing == {"pdf": ["SKILL.md", "scripts/fill.py"], "other": ["SKILL.md"]}
    assert list(subject.control.skills) == ["other"]
    assert {home.path, directory} <= set(subject.control.hidden_paths)


def test_against_takes_a_git_ref_or_a_stored_version(skills):
    create_repository(skills)
    directory = write_skill(skills, "pdf", body="First.")
    write_file(directory / "notes/ünïcode name.md", "Old note.")
    commit_all(skills)
    first = build_subject("pdf")
    write_skill(skills, "pdf", body="Second.")
    build_subject("pdf")
    write_file(directory / "evals/evals.json", "[]")  # a new version with the same behaviour
    for against in ("HEAD", "main", "previous", first.version[:8]):
        subject = build_subject("pdf", against=against)
        assert subject.control.skills == first.treated.skills
        assert b"Second." in subject.treated.skills["pdf"]["SKILL.md"]
        assert not subject.is_lifecycle_evidence
    with pytest.raises(NotFoundError, match="does not exist at HEAD~1"):
        build_subject("pdf", against="HEAD~1")
    with pytest.raises(NotFoundError, match=f"neither a git ref .*{first.version}"):
        build_subject("pdf", against="--all")
    commit_all(skills)
    with pytest.raises(InvalidInputError, match="the same at HEAD"):
        build_subject("pdf", against="HEAD")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("heading", ["testing", "## 🧪 Testing"])
def test_section_is_removed_with_its_subsections(project, encoding, heading):
    path = write_file(project / "CLAUDE.md", INSTRUCTIONS.replace("\n", "\r\n").encode(encoding))
    subject = build_instruction_subject(path, ["CLAUDE.md"], section=heading)
    assert subject.treated.workspace_files == {"CLAUDE.md": INSTRUCTIONS.encode()}
    assert subject.control.workspace_files == {
        "CLAUDE.md": b"# Project\nBe brief.\n## Style\nUse tabs.\n"
    }
    assert "Flaky tests" in subject.description
    assert "Retry" not in subject.description


def test_instruction_file_gets_the_name_that_the_agent_loads(project, tmp_path):
    write_file(tmp_path / "outside.md", "Private.")
    write_file(project / "docs/rules.md", "Use tabs. @../CLAUDE.md @rules.md")
    path = write_file(project / "CLAUDE.md", "@docs/rules.md\n\n@../outside.md\n")
    subject = build_instruction_subject(path, ["AGENTS.md", "CONTEXT.md"])
    text = subject.treated.workspace_files.pop("AGENTS.md")
    assert b"Use tabs." in text
    assert b"Private." not in text
    assert subject.treated.workspace_files == {"CLAUDE.md": None, "CONTEXT.md": None}
    assert set(subject.control.workspace_files.values()) == {None}


def test_instruction_file_errors_name_the_cause(project):
    path = write_file(project / "AGENTS.md", INSTRUCTIONS)
    with pytest.raises(
        NotFoundError, match="Its headings: Project, 🧪 Testing, Flaky tests, Style"
    ):
        build_instruction_subject(path, (), section="Deploying")
    with pytest.raises(NotFoundError, match="not a git ref"):
        build_instruction_subject(path, (), against="HEAD")
    with open_workspace() as workspace, pytest.raises(NotFoundError, match="no file CLAUDE"):
        find_instruction_file(workspace, "CLAUDE.md")
    create_repository(project)
    write_file(path, "Changed.")
    subject = build_instruction_subject(path, (), against="HEAD")
    assert subject.control.workspace_files == {"AGENTS.md": INSTRUCTIONS.encode()}
