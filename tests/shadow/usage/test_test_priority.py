import random
import subprocess

from testutils import write_skill

from skillcull.shadow.statistics.assessment import SkillAssessment
from skillcull.shadow.statistics.verdict import LiftEstimate
from skillcull.shadow.usage.canary_command import format_canary_command
from skillcull.shadow.usage.read_patterns import ReadProblem
from skillcull.shadow.usage.skill_usage import LibraryUsage, SkillUsage
from skillcull.shadow.usage.test_priority import rank_tests


def create_assessment(estimate, verdict="undecided"):
    counts = {"offered": 20, "withheld": 20, "success_offered": 0.5, "success_withheld": 0.5}
    interval = {"low": estimate - 0.2, "high": estimate + 0.2, "error": 0.1}
    lift = LiftEstimate(
        estimate=estimate, evidence="randomised", uneven_loss=False, **interval, **counts
    )
    return SkillAssessment(lift=lift, verdict=verdict)


def rank_costs(library, root, costs, assessments, problems=()):
    for name in costs:
        write_skill(root, name)
    skills = library.refresh().list_skills()
    return rank_tests(skills, LibraryUsage(skills=costs), assessments, problems)


def test_tests_are_ranked_by_tokens_times_doubt(library, skills):
    tokens = {"settled": 9000, "promising": 4000, "unknown": 1500, "suspect": 1000}
    costs = {name: SkillUsage(reads=2, total_tokens=count) for name, count in tokens.items()}
    costs |= {"unread": SkillUsage(total_tokens=8000), "missed": SkillUsage(total_tokens=100)}
    assessments = {
        "settled": create_assessment(0.3, "helps"),
        "promising": create_assessment(0.15),
        "suspect": create_assessment(-0.15),
    }
    problem = ReadProblem(skill="missed", kind="missed", episodes=3, total_episodes=3, message="")
    tests = rank_costs(library, skills, costs, assessments, [problem])
    assert [test.skill for test in tests] == ["suspect", "unknown", "promising", "missed"]
    assert "1,000 tokens" in tests[0].reason
    assert "-15 points" in tests[0].reason
    assert tests[0].command == "skillcull canary run suspect"
    assert tests[-1].command == "skillcull canary run missed --triggers"


def test_largest_skills_come_first_without_reads(library, skills):
    costs = {f"s{size}": SkillUsage(listing_tokens=20, read_tokens=size) for size in range(7)}
    tests = rank_costs(library, skills, costs, {})
    assert [test.skill for test in tests] == ["s6", "s5", "s4", "s3", "s2"]


def test_shell_reads_any_name_as_one_argument(tmp_path):
    rng = random.Random(0)
    names = [
        "".join(rng.choices("a -='\"\\$`!*~#;&|(){}<>é", k=rng.randint(1, 8))) for _ in range(300)
    ]
    commands = [format_canary_command(name, triggers=True) for name in names]
    script = "\n".join(["skillcull() { printf '%s\\t' \"$@\"; echo; }", *commands])
    output = subprocess.check_output(["bash", "-c", script], cwd=tmp_path, encoding="utf-8")
    for name, line in zip(names, output.splitlines(), strict=True):
        expected = ["--triggers", "--", name] if name[0] == "-" else [name, "--triggers"]
        assert line.split("\t") == ["canary", "run", *expected, ""]
