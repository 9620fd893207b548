"""Loading `SKILL.md` in every encoding, line ending and frontmatter syntax."""

import pytest
import testutils
import yaml
from hypothesis import given
from hypothesis import strategies as st

from skillcull.core.utils.frontmatter import parse_document

VALID_SKILL = "---\nname: mail\ndescription: Sorts mail.\n---\nBody text.\n"
LONG_DESCRIPTION = "Sorts mail very well. " * 80 + "The end."


def write_and_load(library, skills, content, entry="SKILL.md"):
    testutils.write_file(skills / "directory" / entry, content)
    (skill,) = library.refresh().list_skills()
    return skill


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(VALID_SKILL.encode("utf-8-sig"), id="byte-order mark"),
        pytest.param(VALID_SKILL.encode("utf-16"), id="UTF-16"),
        pytest.param(VALID_SKILL.replace("\n", "\r\n"), id="CRLF"),
        pytest.param(VALID_SKILL.replace("\n", "\r"), id="CR"),
        pytest.param("\n\n" + VALID_SKILL, id="blank lines first"),
        pytest.param("<!-- licence -->\n" + VALID_SKILL, id="comment first"),
        pytest.param(VALID_SKILL.replace("\n", "  \n"), id="trailing spaces"),
        pytest.param(VALID_SKILL.replace("name", "Name").replace("desc", "Desc"), id="capitals"),
        pytest.param(VALID_SKILL.replace(": ", ":"), id="no space after colons"),
        pytest.param(VALID_SKILL.replace(": ", ":\t"), id="tabs"),
        pytest.param(
            VALID_SKILL.replace("mail\n", "mail # its name\n"), id="comment after the name"
        ),
        pytest.param(
            VALID_SKILL.replace("\nname", "\n  name").replace("\nde", "\n  de"), id="indented"
        ),
        pytest.param(VALID_SKILL.replace(".\n---", ".\n"), id="never closed"),
    ],
)
def test_formatting_variants_load_identically(library, skills, content):
    skill = write_and_load(library, skills, content)
    assert (skill.name, skill.description) == ("mail", "Sorts mail.")
    assert "Body text." in library.read_skill_text(skill)
    assert "\r" not in library.read_skill_text(skill)


@pytest.mark.parametrize(
    ("description", "encoding"),
    [
        ("Writes a résumé – “quoted”", "cp1252"),
        ("Don’t do it", "cp1252"),
        ("Сортирует почту по папкам", "cp1251"),
        ("整理邮件并生成周报", "gbk"),
        ("整理邮件并生成周报", "utf-8"),
    ],
)
def test_the_encoding_is_detected(library, skills, description, encoding):
    content = VALID_SKILL.replace("Sorts mail.", description).encode(encoding)
    assert write_and_load(library, skills, content).description == description


def test_a_lower_case_entry_name_is_accepted(library, skills):
    assert write_and_load(library, skills, VALID_SKILL, entry="skill.md").name == "mail"


@pytest.mark.parametrize("adjacent_entry", ["", "argument-hint: [file] [format]\n"])
@pytest.mark.parametrize(
    ("raw_value", "expected"),
    [
        ("Sorts mail. Use when: asked", "Sorts mail. Use when: asked"),
        ("Sorts\n  mail. Use when:\n  asked", "Sorts mail. Use when: asked"),
        ("\n  Use when: asked", "Use when: asked"),
        (">-\n  Sorts\n  mail.", "Sorts mail."),
        ("|\n  Sorts\n  mail.", "Sorts mail."),
        ("> Sorts mail.", "Sorts mail."),
        ("Before --- after", "Before --- after"),
        (">-\n  Before\n  ---\n  after", "Before --- after"),
        ("Fixes bug #12 and more", "Fixes bug #12 and more"),
        ("[Beta] Sorts mail", "[Beta] Sorts mail"),
        ("[Beta]", "[Beta]"),
        ("*Sorts* mail", "*Sorts* mail"),
        ('"Sorts" mail', '"Sorts" mail'),
        ('"Says \\"hi\\": twice"', 'Says "hi": twice'),
        ('"Finds \\d+ digits"', "Finds \\d+ digits"),
        ("'It''s mail'", "It's mail"),
        ("Sorts mail\nand more of it", "Sorts mail and more of it"),
        ("1.10", "1.10"),
        ("no", "no"),
        ("2027-01-02", "2027-01-02"),
        pytest.param(LONG_DESCRIPTION, LONG_DESCRIPTION, id="over 1,024 characters"),
    ],
)
def test_a_description_is_never_truncated_or_converted(
    library, skills, raw_value, expected, adjacent_entry
):
    content = f"---\nname: mail\ndescription: {raw_value}\n{adjacent_entry}license: MIT\n---\nBody"
    skill = write_and_load(library, skills, content)
    assert (skill.description, skill.frontmatter["license"]) == (expected, "MIT")


def test_valid_keys_are_parsed_beside_an_invalid_one(library, skills):
    header = "argument-hint: [file] [format]\nmade: 2027-13-45\nmetadata:\n  a:\n    b: [1, 2]\n"
    fields = write_and_load(
        library, skills, VALID_SKILL.replace("name:", header + "name:")
    ).frontmatter
    assert fields["argument-hint"] == "[file] [format]"
    assert fields["made"] == "2027-13-45"
    assert fields["metadata"] == {"a": {"b": ["1", "2"]}}


@pytest.mark.parametrize(
    ("content", "description"),
    [
        ("# Sorting mail\n\nMore.", "Sorting mail"),
        ("\nSorts mail\nquickly.\n\nMore.", "Sorts mail quickly."),
        ("Sorting mail\n====\n\nMore.", "Sorting mail"),
        ("---\n\n# Sorting mail\n\n---\nMore.", "Sorting mail"),
    ],
)
def test_name_and_description_default_without_frontmatter(library, skills, content, description):
    skill = write_and_load(library, skills, content)
    assert (skill.name, skill.description) == ("directory", description)


def test_the_directory_name_is_an_alias(library, skills):
    write_and_load(library, skills, VALID_SKILL)
    assert library.get("directory") == library.get("mail") == library.get("MAIL") is not None


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "empty"), (b"\x00\x01\x02" * 9, "not text"), (b"x" * 3_000_000, "over 2 MB")],
    ids=["empty", "binary", "huge"],
)
def test_an_invalid_file_is_skipped_with_a_diagnostic(library, skills, content, cause):
    testutils.write_file(skills / "bad/SKILL.md", content)
    assert write_and_load(library, skills, VALID_SKILL).name == "mail"
    (diagnostic,) = library.list_diagnostics()
    assert "bad/SKILL.md" in str(diagnostic)
    assert cause in diagnostic.detail
    assert (diagnostic.code, diagnostic.is_skipped_file) == ("invalid-skill", True)


@pytest.mark.parametrize(
    "oversized_yaml",
    [
        "[" * 100_000,
        "\n  a0: &a0 [x]\n"
        + "".join(f"  a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 30)),
    ],
    ids=["nesting", "aliases"],
)
def test_yaml_over_the_limits_is_loaded_as_a_string(library, skills, oversized_yaml):
    skill = write_and_load(
        library, skills, VALID_SKILL.replace("name:", f"metadata: {oversized_yaml}\nname:")
    )
    assert skill.description == "Sorts mail."
    assert isinstance(skill.frontmatter["metadata"], str)


@given(st.text(st.sampled_from("-:#>|'\"[]{}*&!?\n\t ab\ufeff\x00"), max_size=60))
def test_any_header_parses(header):
    assert parse_document(f"---\nname: x\n{header}\n---\nBody").body.endswith("Body")


@given(st.text(st.characters(categories=["L", "N", "P", "S", "Zs"]), min_size=1))
def test_valid_yaml_round_trips(description):
    header = yaml.safe_dump({"description": description}, allow_unicode=True, width=20)
    assert (
        parse_document(f"---\n{header}---\n").frontmatter["description"].split()
        == description.split()
    )
