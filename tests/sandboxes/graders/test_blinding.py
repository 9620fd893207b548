"""What the judge sees of a run."""

import io
import random
import textwrap
import zipfile

import pytest

from skillcull.sandboxes.arm import Arm
from skillcull.sandboxes.cases.case import EvalCase
from skillcull.sandboxes.graders import judge_evidence
from skillcull.sandboxes.graders.blinding import Blinder
from skillcull.sandboxes.graders.run_output import RunOutput
from skillcull.sandboxes.graders.tool_calls import ToolCall

RULE = (
    "Always group the changes by the audience that they affect, put breaking changes before all "
    "others, and never mention an internal ticket or the name of its author."
)
TEMPLATE = (
    "This release is provided without any warranty, and you should read the upgrade guide with "
    "care before you install it on a machine that serves real customers."
)
ASSET = "Thank you to everyone who reported a bug, " * 2 + "and to those who sent us a fix for one."
SKILL = f"""---
name: release-notes
description: Writes notes for a release.
---
# Release notes

{RULE}

```markdown
{TEMPLATE}
```
"""
DIRECTORY = "/tmp/run-1/home/.claude/skills/release-notes"
SKILLS = {"release-notes": {"SKILL.md": SKILL.encode(), "assets/thanks.md": ASSET.encode()}}
TREATED, CONTROL = Arm(SKILLS, SKILLS), Arm({}, SKILLS)


def create_blinder(arm=TREATED, instruction="Write the release notes.", files=None, **fields):
    case = EvalCase(name="c", instruction=instruction, digest="d", **fields)
    return Blinder(case, arm, files or {})


def collect_evidence(arm=TREATED, named_paths=(), **fields):
    output = RunOutput(**fields)
    blinder = create_blinder(arm, files=output.initial_files)
    return list(judge_evidence.collect_evidence(output, named_paths, blinder))


def build_command(command, result=""):
    return ToolCall("Bash", {"command": command}, result)


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("I'll use the release-notes skill.\n\nThere are 3 fixes.", "There are 3 fixes."),
        ("Using the `release-notes` skill, I found 3 fixes.", "I found 3 fixes."),
        ("I read the Release Notes skill, and I found 3 fixes.", "I found 3 fixes."),
        ("I used the release-notes skill and found 3 fixes.", "I found 3 fixes."),
        ("I used `release-notes` to find 3 fixes.", "I was able to find 3 fixes."),
        ("I'll use the release-notes skill to list the fixes.", "I'll list the fixes."),
        ("The release-notes draft has 3 fixes.", "The release notes draft has 3 fixes."),
        (f"Done.\n\n```markdown\n{RULE}\n```", "Done."),
        ("I found 3 fixes using the **release-notes** skill.", "I found 3 fixes."),
        ("I found 3 fixes (per the skill's guidelines).", "I found 3 fixes."),
        (
            "I found 3 fixes, as SKILL.md requires. All are small.",
            "I found 3 fixes. All are small.",
        ),
        ("The skill says that the limit is 5.", "The limit is 5."),
        ("No relevant skill is installed. There are 3 fixes.", "There are 3 fixes."),
        ("- Ran /release-notes\n- Found 3 fixes", "- Found 3 fixes"),
        ("Skill used: tools:release-notes\nThere are 3 fixes.", "There are 3 fixes."),
        (f"I ran {DIRECTORY}/scripts/list.py.", "I ran scripts/list.py."),
        (f"Done.\n\n> {RULE}\n\nThere are 3 fixes.", "Done.\n\nThere are 3 fixes."),
        (f'The skill says: "{RULE}" There are 3 fixes.', "There are 3 fixes."),
        (f"{SKILL}\nThere are 3 fixes.", "There are 3 fixes."),
        ("我将使用 release-notes 技能。共有三项修复。", "共有三项修复。"),
    ],
)
def test_references_to_the_skill_leave_the_answer_and_no_marker(message, expected):
    for arm in (TREATED, CONTROL):
        assert create_blinder(arm).blind_message(message) == expected


@pytest.mark.parametrize(
    "message",
    [
        f"# Release notes\n\n{TEMPLATE}\n\n{ASSET}",
        "Put breaking changes before all others, and never mention an internal ticket.",
        'I saved `release-notes.md`.\n\n```html\n<p class="release-notes">\n```',
        "Writing is a skill. The skill level of readers varies; list your skills.",
        "```python\nskill = load()\n\n\n\nprint(the_skill)\n```",
    ],
)
def test_legitimate_work_is_unchanged(message):
    assert create_blinder().blind_message(message) == message


def test_a_copy_of_a_short_skill_is_removed():
    text = "---\nname: tidy\ndescription: Sorts the imports.\n---\nPut `os` first.\n"
    blinder = create_blinder(Arm(tested_skills={"tidy": {"SKILL.md": text.encode()}}))
    assert blinder.blind_message(f"{text}\nDone.") == "Done."


def test_text_that_the_case_has_may_be_quoted():
    assert create_blinder(reference_answer=RULE).blind_message(RULE) == RULE
    assert create_blinder(files={"STYLE.md": RULE.encode()}).blind_message(RULE) == RULE


def test_a_name_that_is_also_a_word_or_a_library_is_kept():
    skill = {"SKILL.md": b"Use it.\n\n```js\nimport q from 'react-query'\n```"}
    blinder = create_blinder(Arm(tested_skills={"pdf": skill, "react-query": skill}))
    assert blinder.blind_message("I used the pdf skill. See the PDF.") == "See the PDF."
    code = "import { useQuery } from 'react-query'\n"
    assert blinder.blind_file("a.js", f"// From the react-query skill\n{code}") == code


def test_a_quote_is_removed_however_it_is_wrapped():
    rng, blinder = random.Random(0), create_blinder()
    for _ in range(100):
        prefix = rng.choice(["", "> ", "# ", "  12\t", "// "])
        quote = textwrap.indent(textwrap.fill(RULE, rng.randint(20, 200)), prefix)
        quote = rng.choice([str.upper, str.lower, str])(quote)
        assert blinder.blind_file("a.txt", f"Before\n{quote}\nAfter\n") == "Before\nAfter\n"


def test_the_same_work_looks_the_same_in_both_arms():
    work = [ToolCall("Write", {"file_path": "NOTES.md"}), build_command("make check", "2 passed")]
    control = collect_evidence(
        CONTROL,
        final_message="Done.",
        tool_calls=[build_command("git log"), *work],
        final_files={"NOTES.md": f"{TEMPLATE}\n".encode()},
    )
    treated = collect_evidence(
        final_message="I followed the release-notes skill. Done.",
        tool_calls=[
            ToolCall("Skill", {"skill": "release-notes"}, SKILL),
            ToolCall("Read", {"file_path": f"{DIRECTORY}/assets/thanks.md"}, ASSET),
            ToolCall("Glob", {"pattern": "**/SKILL.md"}),
            ToolCall("TodoWrite", {"todos": [RULE]}),
            build_command(f"cd {DIRECTORY} && cat references/style.md", RULE),
            build_command(f"sed -n '1,99p' {DIRECTORY}/SKILL.md 2>/dev/null && git log", SKILL),
            *work,
        ],
        final_files={
            "NOTES.md": f"<!-- Made with the release-notes skill -->\n{TEMPLATE}\n".encode(),
            "copy.md": SKILL.encode(),
            ".claude/skills/release-notes/SKILL.md": SKILL.encode(),
        },
    )
    assert treated == control
    assert (
        "ACTIONS",
        "Bash: git log\nWrite: NOTES.md\nBash: make check\n  Output: 2 passed",
    ) in control


def test_an_instruction_file_is_hidden_in_both_arms():
    content = RULE.encode()
    arms = [Arm(workspace_files={"CLAUDE.md": c}, tested_texts=(content,)) for c in (content, None)]
    treated = collect_evidence(
        arms[0],
        final_message=f"Per CLAUDE.md, I sorted them.\n\n{RULE}",
        tool_calls=[
            ToolCall("Read", {"file_path": "/w/CLAUDE.md"}),
            build_command("ls -l", "total 8\nCLAUDE.md"),
            build_command("git status -s", "?? CLAUDE.md"),
        ],
        initial_files={"CLAUDE.md": content},
        final_files={"CLAUDE.md": content + b"\nA note."},
    )
    calls = [build_command("ls -l", "total 0"), build_command("git status -s")]
    assert treated == collect_evidence(arms[1], final_message="I sorted them.", tool_calls=calls)


def test_large_outputs_share_the_limit_and_keep_their_changes():
    old = "".join(f"line {number}\n" for number in range(20_000))
    files = {
        "edited.txt": old.replace("line 9000\n", "the fix\n").encode(),
        "answer.txt": b"42",
        "image.png": b"\x89PNG\0",
        "node_modules/a/index.js": b"dependency",
        **{f"data/{number:02}.csv": b"1,2\n" * 2_000 for number in range(60)},
    }
    initial = {"edited.txt": old.encode(), "removed.txt": b""}
    sections = collect_evidence(
        named_paths=["data/59.csv"], initial_files=initial, final_files=files
    )
    outputs = [text for title, text in sections if title == "OUTPUT FILE"]
    assert len(outputs) == judge_evidence.MAX_FILE_COUNT
    assert sum(map(len, outputs)) < 1.05 * judge_evidence.MAX_OUTPUT_FILES_LENGTH
    assert outputs[0].startswith("Path: data/59.csv")
    assert outputs[1] == "Path: answer.txt\n\n42"
    assert "-line 9000\n+the fix\n" in outputs[2]
    assert outputs[3] == "Path: image.png\n\n[A binary file of 5 bytes.]"
    assert "data/58.csv" in dict(sections)["OTHER OUTPUT FILES"]
    assert dict(sections)["DELETED"] == "removed.txt"
    assert "node_modules" not in str(sections)


def test_the_judge_sees_the_text_of_office_files():
    def build_archive(parts):
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            for name, xml in parts.items():
                archive.writestr(name, xml)
        return buffer.getvalue()

    paragraph = "<w:p><w:r><w:t>Q&amp;</w:t></w:r><w:r><w:t>A</w:t></w:r></w:p>"
    cells = '<c r="A1" t="s"><v>1</v></c><c r="B1" s="2"/><c r="C1"><f>1+2</f><v>3</v></c>'
    workbook = {
        "xl/sharedStrings.xml": "<sst><si><t>Unused</t></si><si><t>Total</t></si></sst>",
        "xl/worksheets/sheet1.xml": f'<row r="1">{cells}</row>',
    }
    files = {
        "a.docx": build_archive({"word/document.xml": paragraph * 2}),
        "b.xlsx": build_archive(workbook),
        "c.pptx": b"PK\3\4\0",
    }
    assert [text for _, text in collect_evidence(final_files=files)[1:-1]] == [
        "Path: a.docx\n\n[word/document.xml]\nQ&A\nQ&A",
        "Path: b.xlsx\n\n[xl/worksheets/sheet1.xml]\nA1: Total\nC1: 3 (=1+2)",
        "Path: c.pptx\n\n[A binary file of 5 bytes.]",
    ]
