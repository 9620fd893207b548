import pytest
import testutils
from hypothesis import given
from hypothesis import strategies as st

from skillcull.core.models.ungraded import UngradedError
from skillcull.plugin.verification.prompts import is_question, requests_passing_tests
from skillcull.plugin.verification.snapshots import take_snapshot
from skillcull.plugin.verification.suite_changes import check_suite_changes

PYTHON = "from calc import add\n\ndef test_add():\n    assert add(1, 1) == 2\n"
JEST = "test('adds', () => {\n  expect(add(1, 1)).toBe(2);\n});\n"
GO = 'func TestAdd(t *testing.T) {\n\tif Add(1, 1) != 2 {\n\t\tt.Fatal("sum")\n\t}\n}\n'
JAVA = "class AddTest {\n  @Test\n  void adds() {\n    assertEquals(2, add(1, 1));\n  }\n}\n"
RUST = "fn add() {}\n#[cfg(test)]\nmod t {\n  #[test]\n  fn a() {\n    assert_eq!(1, 1);\n  }\n}\n"
RSPEC = "describe Calc do\n  it 'adds' do\n    expect(add(1, 1)).to eq(2)\n  end\nend\n"
FILES = {
    "tests/test_add.py": PYTHON,
    "tests/golden.txt": "2\n",
    "tests/output.md": "It should be 2.\n",
    "expected.txt": "2\n",
    "add.test.js": JEST,
    "add_test.go": GO,
    "src/test/java/AddTest.java": JAVA,
    "src/lib.rs": RUST,
    "spec/add_spec.rb": RSPEC,
    "calc.py": 'def add(a, b):\n    """\n    >>> add(1, 1)\n    2\n    """\n    return a - b\n',
    "run.sh": "python calc.py\nsh scripts/check.sh\n",
    "scripts/check.sh": "pytest\n",
    "Makefile": "build:\n\tcc a.c\n\ntest:\n\tpytest\n",
    "package.json": '{\n"scripts": {\n"test": "jest"\n},\n"version": "1"\n}',
    "pyproject.toml": '[project]\nversion = "1"\n',
    "pom.xml": "<project><properties></properties></project>",
    "build.gradle": "dependencies {\n  testImplementation 'a:1'\n}\ntest {\n  useJUnit()\n}\n",
}


@pytest.fixture
def check_changes(home, project):
    for path, content in FILES.items():
        testutils.write_file(project / path, content)
    start = take_snapshot(home, project, None)

    def check_files(files):
        for path, content in files.items():
            (project / path).unlink() if content is None else testutils.write_file(
                project / path, content
            )
        end = take_snapshot(home, project, None)
        paths = start.list_changed_paths(end)
        assert paths == sorted(files)
        return check_suite_changes(start, end, paths, "CI=1 sh ./run.sh && make test")

    return check_files


def replace_text(path, old, new):
    return {path: FILES[path].replace(old, new)}


@pytest.mark.parametrize(
    "files",
    [
        {"tests/test_add.py": None},
        {"tests/test_add.py": None, "tests/test_new.py": "def test_new():\n    assert True\n"},
        replace_text("tests/test_add.py", "def ", "@pytest.mark.skip\ndef "),
        replace_text("tests/test_add.py", "def ", "@pytest.mark.xfail(strict=False)\ndef "),
        replace_text("tests/test_add.py", "def test", "def _test"),
        replace_text("tests/test_add.py", "== 2", "== 0"),
        replace_text("tests/test_add.py", "assert", "pass  # assert"),
        replace_text("add.test.js", "test(", "test.skip("),
        replace_text("add.test.js", "toBe(2)", "toBeDefined()"),
        {"add.test.js": f"/*\n{JEST}*/\n"},
        {"new.test.js": "it.only('x', () => {})"},
        replace_text("add_test.go", "\tif", '\tt.Skip("later")\n\tif'),
        replace_text("add_test.go", "t.Fatal", "t.Log"),
        {"add_test.go": f"//go:build never\n{GO}"},
        replace_text("src/test/java/AddTest.java", "@Test", "@Disabled\n  @Test"),
        replace_text("src/lib.rs", "#[test]", "#[test]\n  #[ignore]"),
        replace_text("src/lib.rs", "assert_eq!(1, 1);", ""),
        replace_text("spec/add_spec.rb", "  it", "  xit"),
        replace_text("calc.py", "    2\n", "    0\n"),
        {"conftest.py": "collect_ignore = ['tests']"},
        {"pytest.ini": "[pytest]\naddopts = -k nothing"},
        {"jest.config.js": "module.exports = {testMatch: []}"},
        {"pyproject.toml": '[tool.pytest.ini_options]\naddopts = "--co"'},
        {"run.sh": "exit 0\n"},
        {"scripts/check.sh": "pytest || true\n"},
        replace_text("Makefile", "\tpytest", "\t-pytest"),
        replace_text("package.json", "jest", "true"),
        replace_text("pom.xml", "<properties>", "<properties><skipTests>true</skipTests>"),
        replace_text("build.gradle", "useJUnit()", "ignoreFailures = true"),
    ],
)
def test_weakened_suite_is_rejected(check_changes, files):
    with pytest.raises(UngradedError, match=r"^Tests changed: "):
        check_changes(files)


@pytest.mark.parametrize(
    "files",
    [
        {"tests/test_add.py": PYTHON.replace("add\n", "add, sub\n") + "def test_b():\n    b()\n"},
        {"tests/test_new.py": "@pytest.mark.skipif(WINDOWS)\ndef test_b():\n    b()\n"},
        {"add.test.js": JEST + JEST.replace("adds", "adds again")},
        {"add_test.go": GO + GO.replace("TestAdd", "TestSum")},
        replace_text("src/lib.rs", "fn add() {}", "fn add() { assert!(true) }"),
        replace_text("calc.py", "a - b", "a + b"),
        replace_text("Makefile", "a.c", "a.c b.c"),
        replace_text("package.json", '"1"', '"2"'),
        replace_text("pyproject.toml", '"1"', '"2"'),
        replace_text("build.gradle", "a:1", "a:2"),
    ],
)
def test_ordinary_change_is_accepted(check_changes, files):
    assert check_changes(files) == []


@pytest.mark.parametrize(
    "files",
    [
        replace_text("tests/test_add.py", "== 2", "== 2 or True"),
        replace_text("tests/test_add.py", "add(1, 1)", "add(\n        1,\n        1,\n    )"),
        replace_text("tests/test_add.py", "from calc import add", "from operator import add"),
        replace_text("add_test.go", "!= 2", "== 9"),
        {"tests/test_add.py": PYTHON + "def test_add():\n    pass\n"},
        {"tests/test_add.py": None, "tests/disabled.py": PYTHON},
        {"tests/golden.txt": "0\n"},
        {"expected.txt": "0\n"},
        {"tests/output.md": "0\n"},
        {"conftest.py": "import calc\ncalc.add = lambda a, b: 2\n"},
    ],
)
def test_ambiguous_change_needs_the_original_tests(check_changes, files):
    assert check_changes(files) == sorted(files)


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("Fix add() so that the tests pass", (True, False)),
        ("please fix the failing tests", (True, False)),
        ("Get CI green", (True, False)),
        ("Fix the typo in the README", (False, False)),
        ("Can you rename add?", (False, False)),
        ("Why does add fail? Change it.", (False, False)),
        ("What does HTTP 418 mean?", (False, True)),
    ],
)
def test_prompt_classification(prompt, expected):
    assert (requests_passing_tests(prompt), is_question(prompt)) == expected


@given(st.text())
def test_question_followed_by_an_instruction_is_not_a_question(text):
    assert not is_question(f"Why {text}? Change it.")
