import pytest
import testutils

from skillcull.contracts.evaluator import ContractEvaluator
from skillcull.contracts.lint.linter import lint_library
from skillcull.contracts.lint.targets import open_target_library
from skillcull.contracts.probes.probe import EnvironmentProbe


@pytest.fixture
def find_dangling(home, project):
    """Return a function that lints `root`, and returns each missing path with its line."""

    def find(root):
        library = open_target_library(home, project, [root])
        evaluator = ContractEvaluator(library, EnvironmentProbe.from_local_process(home, project))
        findings = lint_library(library, evaluator)
        return {f.message.split()[0]: f.line for f in findings if f.rule == "dangling-reference"}

    return find


@pytest.mark.parametrize(
    ("text", "missing"),
    [
        ("See [it](guide.md#top), then [it again](./guide.md).", ["guide.md"]),
        ("Read `references/rye.md`.", ["references/rye.md"]),
        ("```sh\npython ${CLAUDE_SKILL_DIR}/rise.py\n```", ["rise.py"]),
        ("Run scripts/bake.sh and scripts/burn.sh.", ["scripts/burn.sh"]),
        ("[notes](my%20notes.md) and [the project's](README.md)", []),
        ("[a](https://example.org/a.md) [b](#b) [c](path/to/c.md) [d]({url})", []),
        ("Write assets/logo.png, references/<topic>.md and docs/references/a.md", []),
        ("`[a](a.md)`\n````md\n```\n[b](b.md)\n```\n````", []),
        ("Like so:\n\n    [a](scripts/a.md) scripts/b.sh\n\nSee [c](c.md).", ["c.md"]),
        ("1. Write:\n\n   ~~~\n   scripts/a.sh {baseDir}/b.sh\n   ~~~", []),
        ("> ```markdown\n> [a](references/a.md)\n> ```", []),
        ("<example>\n```md\n[a](a.md)\n```\n</example>", []),
        ("Write `[a](references/a.md)` or ``see `references/b.md` and\n[c](c.md)``.", []),
        ("Name it well (e.g., `references/a.md`, `scripts/b.sh`).", []),
        ("A \\` is literal: [`a`](a.md) and \\`.", ["a.md"]),
        ("Example: `references/a.md`. Worked example: `references/b.md`", ["references/b.md"]),
        ("1. Step\n\n    See [a](a.md).", ["a.md"]),
        ("1. Step\n\nProse\n\n    [a](a.md)\n\nMore\n\n[b](b.md)", ["b.md"]),
        ("```\n\nProse\n\n[a](a.md)\n\n```\n\nProse\n\n[b](b.md)", ["b.md"]),
        ("```sh\necho '[a](scripts/a.md)'\nsh scripts/b.sh\n```\nb.sh bakes.", ["scripts/b.sh"]),
        ("```sh\npython scripts/knead.py\n```", ["scripts/knead.py"]),
        ("```sh\npython scripts/train.py\npython scripts/evaluate.py\n```", []),
        ("Step 6 points at a `scripts/export.py` that fails.", []),
        ("- `references/a.md` was replaced by the wiki", []),
        (
            "- **Timings:** `references/a.md`\n\n## scripts/b.sh",
            ["references/a.md", "scripts/b.sh"],
        ),
        ("A helper, `scripts/a.sh`, kneads. Run `scripts/a.sh` first.", ["scripts/a.sh"]),
        ("Run `scripts/SCRIPT.py`, then `{baseDir}/scripts/preheat.sh`.", []),
        ("Adapted from [mill/guides] `references/a.md`.", []),
        ("Consult the table, with no\n`references/INDEX.md`.", []),
        ("详见 `references/a.md`", ["references/a.md"]),
        ("Read `references/a.md`.\n\nAt the end, save notes to `{baseDir}/references/a.md`.", []),
        ("Load {baseDir}/config.json, and run {baseDir}/dist/cli.js.", []),
        ("Verify [the graph](./graph.json).", []),
        ("SKILL.md, " * 4 + "and so on.\n\nSee `references/a.md`.", []),
        ("<!-- skillcull-ignore: secret, dangling-reference -->\n[a](a.md)\n[b](b.md)", ["b.md"]),
        ("[a](a.md) <!-- skillcull-ignore: dangling-reference -->\n[b](b.md)", ["b.md"]),
        ("[a](a.md) <!-- skillcull-ignore: secret -->", ["a.md"]),
        ("The oven has timings in `references/heat.md`.", []),
        ("Timings are in `references/heat.md`.", ["references/heat.md"]),
        ("The oven has [timings](references/heat.md).", ["references/heat.md"]),
        ("Use `stone-mill` and its `references/a.md`.", []),
        (
            "| `stone-mill` | references/a.md |\n| references/b.md | references/c.md |",
            ["references/b.md"],
        ),
        ("Read this skill's `references/a.md`.", ["references/a.md"]),
        ("Save the result to `references/a.md`. Then read references/a.md.", []),
        ("**Examples**: `references/a.md` for rye, `references/b.md` for spelt", []),
        ("Examples: see `references/a.md`", ["references/a.md"]),
        ("Save the table to [a](./a.md).\n\nOutputs: [a](a.md), [b](b.md)", []),
        ("Write the text using [a](a.md).", ["a.md"]),
        ('Weak: "Read references/a.md first."', []),
        ("See `references/a.md` in the upstream `mill` skill.", []),
        ("| `core/scripts/a.sh` | `scripts/a.sh` |", []),
        ("Read `references/a.md` if it exists.", []),
        ("Your project has `scripts/build.sh`. Run scripts/ci/test.sh.", []),
        ("```sh\nsh {baseDir}/scripts/bake.sh\n./scripts/build.sh\n```", []),
        ("[a](../oven/SKILL.md) [b](../oven/b.md) [c](../absent/SKILL.md)", ["../oven/b.md"]),
        ("Run ${CLAUDE_PLUGIN_ROOT}/a.sh", []),
    ],
)
def test_missing_references_are_reported(text, missing, skills, project, find_dangling):
    directory = testutils.write_skill(skills, "bread", body=text)
    for path in (
        directory / "scripts/bake.sh",
        directory / "my notes.md",
        project / "README.md",
        skills / "oven/scripts/preheat.sh",
        testutils.write_skill(skills, "oven") / "references/heat.md",
    ):
        testutils.write_file(path, "")
    assert list(find_dangling(skills)) == missing


def test_reference_is_reported_at_its_line(skills, find_dangling):
    body = "```\n[a](a.md)\n```\n- One `[b](b.md)\n  two`\n  and [a](a.md)\n"
    testutils.write_skill(skills, "bread", body=body)
    assert find_dangling(skills) == {"a.md": 10}


def test_plugin_skill_resolves_paths_from_plugin_root(tmp_path, find_dangling):
    plugin = tmp_path / "bakery"
    for path in (".claude-plugin/plugin.json", "references/shared.md", "bin/a.sh", "NOTES.md"):
        testutils.write_file(plugin / path, "{}")
    body = (
        "See references/shared.md, [notes](../../NOTES.md) and [old notes](../../OLD.md).\n"
        "Run ${CLAUDE_PLUGIN_ROOT}/bin/a.sh and ${CLAUDE_PLUGIN_ROOT}/bin/b.sh.\n"
        "The marketplace has a [guide](../../../GUIDE.md)."
    )
    testutils.write_skill(plugin / "skills", "bread", body=body)
    assert list(find_dangling(plugin)) == ["../../OLD.md", "bin/b.sh"]


def test_installed_copy_may_lack_neighbors_but_not_project_files(project, find_dangling):
    (project / ".git").mkdir()
    body = "[a](../../CONNECTORS.md) [b](../other/SKILL.md) [c](../../../docs/deploy.md)"
    testutils.write_skill(project / ".claude/skills", "bread", body=body)
    assert list(find_dangling(project)) == ["../../../docs/deploy.md"]
