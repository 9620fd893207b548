import json

from skillcull.core.redaction.redactor import MASK
from skillcull.shadow.forge.gates import SkillTexts, check_static_gates
from skillcull.shadow.forge.repair_requests import RepairRequest
from skillcull.shadow.forge.teacher import build_teacher_prompt, restore_redacted_lines

SKILL = """\
---
name: database
description: Start the local database.
---
Start the local database, then connect to it.
DB_PASSWORD=swordfish
private_key: |
  first
  second
Run: psql --old
"""


def create_prompt():
    request = RepairRequest(skill="database", version="v", reason="mysql -pswordfish fails")
    return build_teacher_prompt(request, SKILL, "# token=swordfish\nbins: [psql]")


def test_teacher_prompt_has_no_secret():
    assert "swordfish" not in create_prompt()


def test_unchanged_lines_are_restored():
    draft = json.loads(create_prompt())["skill_md"].replace("--old", "--new")
    restored = restore_redacted_lines(draft, SKILL)
    assert restored == SKILL.replace("--old", "--new")
    assert check_static_gates(SkillTexts(SKILL, None), SkillTexts(restored, None)) is None


def test_changed_line_stays_redacted_and_is_rejected():
    draft = json.loads(create_prompt())["skill_md"].replace("DB_", "echo DB_")
    restored = restore_redacted_lines(draft, SKILL)
    assert f"echo DB_PASSWORD={MASK}" in restored
    failure = check_static_gates(SkillTexts(SKILL, None), SkillTexts(restored, None))
    assert "redacted secret" in failure.message
