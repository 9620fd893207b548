"""Text shared by the terminal, Markdown and HTML renderers. The caller escapes it."""

from collections import Counter
from collections.abc import Iterable, Sequence

from skillcull.core.models.harnesses import HARNESS_TITLES
from skillcull.core.utils.dates import format_date
from skillcull.core.utils.text import format_count, to_single_line
from skillcull.shadow.lifecycle.lift_policy import describe_sample
from skillcull.shadow.report.model import (
    LibraryCounts,
    ScopeSummary,
    ShadowReport,
    SkillCategory,
    SkillReport,
)
from skillcull.shadow.statistics.verdict import EffectEstimate, LiftEstimate
from skillcull.shadow.usage.skill_usage import SkillUsage

CATEGORY_LABELS: dict[SkillCategory, str] = {
    "hurts": "harmful",
    "no-effect": "without effect",
    "helps": "helpful",
    "undecided": "undecided",
    "unread": "unread",
    "unlisted": "unlisted",
    "retired": "retired",
    "blocked": "blocked",
}
GLOSSARY = {
    "listing": "The names and descriptions of skills, which an agent adds to every conversation.",
    "read": "The agent, or you by name, loaded a skill's instructions.",
    "episode": "One prompt, and the agent's work on it.",
    "p17": "The id of a proposal. `skillcull apply p17` applies that one alone.",
    "unlisted": "Left out of the listing, but still available by name and through find_skills.",
    "shown": "The episodes in which a listing or a search put the skill before the agent.",
    "verdict": "Whether a skill helps, hurts or has no effect, by a randomised test or a canary.",
    "canary": "A test that runs the same tasks in a sandbox, with a skill and without it.",
    "undecided": "No test has shown yet whether the skill helps.",
    "lift": "Success with a skill minus success without it, in percentage points.",
    "fitness": "The share of a skill's uses that succeeded, once 5 have an outcome. It mostly "
    "measures how hard its tasks are.",
    "lately": "For a lift, the episodes since it changed. For fitness, the latest 50 uses.",
}

COST_LEGEND = "Listing is the tokens in each conversation. Per read is the tokens of SKILL.md."

_NO_USAGE = SkillUsage()
_VERDICT_ORDER = ("hurts", "no-effect", "helps", "undecided")
_MAX_REASONS_SHOWN = 5


def format_agent(harness: str) -> str:
    return HARNESS_TITLES.get(harness, harness)


def format_names(names: Sequence[str], limit: int, ellipsis: bool = False) -> str:
    """Join the first `limit` of `names`, and count the rest or mark them with an ellipsis."""
    shown, omitted_count = ", ".join(names[:limit]), len(names) - limit
    if omitted_count <= 0:
        return shown
    return f"{shown}, ..." if ellipsis else f"{shown} and {omitted_count:,} more"


def format_counts(counts: LibraryCounts) -> str:
    labels = CATEGORY_LABELS | {"undecided": "undecided (no test shows if they help)"}
    parts = [f"{count:,} {labels[key]}" for key, count in counts.categories.items() if count]
    text = f"{counts.installed:,} installed" + f": {', '.join(parts)}" * bool(parts)
    others = [f"{format_count(counts.rewrites, 'rewrite')} on trial"] * bool(counts.rewrites)
    others += [f"{counts.log_only:,} only in the log"] * bool(counts.log_only)
    return f"{text}. Also {' and '.join(others)}." if others else f"{text}."


def format_filters(scope: ScopeSummary) -> str:
    since = scope.since and format_date(scope.since)
    values = {"--since": since, "--model": scope.model, "--project": scope.project}
    return " ".join(f"{option} {value}" for option, value in values.items() if value)


def format_fitness(skill: SkillReport) -> str:
    return "-" if skill.measured_fitness is None else f"{skill.measured_fitness:.2f}"


def format_scope(report: ShadowReport) -> str:
    installed = report.counts.installed
    outcomes = ", ".join(f"{count:,} {source}" for source, count in report.outcomes.items())
    return (
        f"{format_count(installed, 'skill')} installed, {format_count(report.episodes, 'episode')} "
        f"(outcomes: {outcomes or 'none'}), release {report.release}"
    )


def list_scope_notes(report: ShadowReport) -> list[str]:
    """Return a sentence on which models the verdicts are for, if any is known."""
    noun = "model" if len(report.models) == 1 else "models"
    note = to_single_line(f"Verdicts are for the current {noun}: {', '.join(report.models)}.")
    return [note] if report.models else []


def describe_ungraded(ungraded: dict[str, int]) -> str:
    reasons = [f"{reason.lower()} ({count:,})" for reason, count in ungraded.items()]
    shown = format_names(reasons, _MAX_REASONS_SHOWN, ellipsis=True)
    episodes = format_count(sum(ungraded.values()), "episode")
    return to_single_line(f"{episodes} went ungraded: {shown}. See `skillcull verify`.")


def list_model_lifts(skill: SkillReport) -> list[tuple[str, LiftEstimate]]:
    """Return each model's label and lift, those that count toward the verdict first."""
    lifts = sorted(skill.by_model.items(), key=lambda item: item[0] in skill.other_models)
    return [(m + " (not counted)" * (m in skill.other_models), lift) for m, lift in lifts]


def format_lift(lift: LiftEstimate) -> str:
    kind = "observed " if lift.evidence == "observed" else ""
    return kind + str(lift).replace(" points", "").replace(" point", "")


def format_headline(report: ShadowReport) -> str:
    """Return a summary of the proposals, such as "Retire 2 skills, test 1"."""
    if not report.proposals:
        return "No proposals"
    (action, count), *others = Counter(proposal.action for proposal in report.proposals).items()
    first = f"{action.capitalize()} {format_count(count, 'skill')}"
    return ", ".join([first, *(f"{action} {count:,}" for action, count in others)])


def format_next_step(report: ShadowReport) -> str:
    if report.unimported_transcripts:
        return "Run `skillcull report -y` to read your agents' transcripts first."
    if any(p.applicable and not p.starts_withholding for p in report.proposals):
        text = "Nothing changes until you run `skillcull apply`; `skillcull rollback` undoes it."
        has_tests = any(proposal.starts_withholding for proposal in report.proposals)
        return text + " A live test starts only by its id." * has_tests
    if report.proposals:
        return "Nothing changes until you run one of these commands."
    hints = []
    if not report.skills:
        hints.append(
            "No skills were found. If yours are elsewhere, name the directory in SKILLCULL_SKILLS."
        )
    if not report.episodes:
        hints.append(
            "Nothing is logged yet. `skillcull install` logs your agents' work from now on, and "
            "`skillcull import PATH` reads transcripts from elsewhere."
        )
    if hints:
        return " ".join(hints)
    if "verified" not in report.outcomes and not any(map(_is_judged, report.skills)):
        return "Verdicts need verified outcomes: `skillcull verify COMMAND` sets that up."
    return "The evidence so far supports no change."


def list_skills_with_advice(report: ShadowReport) -> list[SkillReport]:
    """Return the skills that have advice, those with the most reads and offers first."""
    return sorted((s for s in report.skills if s.advice), key=lambda s: -s.reads - s.shown)


def sort_skills(skills: Iterable[SkillReport]) -> list[SkillReport]:
    return sorted(skills, key=lambda s: (_VERDICT_ORDER.index(s.verdict), not s.lift, -s.reads))


def sort_by_cost(skills: Iterable[SkillReport]) -> list[SkillReport]:
    """Return the installed skills, largest listing first, and then those only in the log."""
    return sorted(skills, key=lambda s: (not s.installed, -(s.usage or _NO_USAGE).listing_tokens))


def list_cost_cells(skill: SkillReport) -> tuple[str, ...]:
    """Return the listing tokens, the tokens of a read, the reads, the last read and the status."""
    usage = skill.usage or _NO_USAGE
    if skill.category:
        status = CATEGORY_LABELS[skill.category] + ", pinned" * skill.pinned
    else:
        status = "on trial" if skill.installed else "only in the log"
    tokens = (
        f"{n:,}" if skill.category else "-" for n in (usage.listing_tokens, usage.read_tokens)
    )
    reads = usage.reads if skill.usage else skill.reads
    return (*tokens, f"{reads:,}", format_date(usage.last_read), status)


def is_notable(skill: SkillReport) -> bool:
    return bool(skill.reads or skill.lift or (skill.installed and format_state(skill) != "active"))


def format_state(skill: SkillReport) -> str:
    flags = {
        skill.state: True,
        "pinned": skill.pinned,
        "blocked": skill.blocked,
        "unlisted": skill.unlisted,
        "in test": skill.p is not None,
        "narrowed": bool(skill.excluded_task_types),
        "not installed": not skill.installed,
    }
    return ", ".join(flag for flag, is_set in flags.items() if is_set)


def format_skill_lift(skill: SkillReport) -> str:
    if not (lift := skill.deciding_lift):
        return "-"
    return "lately " * bool(skill.recent_lift) + format_lift(lift)


def format_token_effect(skill: SkillReport) -> str:
    """Return the effect on tokens if its interval excludes zero, or else "-"."""
    effect = skill.tokens
    return f"{effect.estimate:+,.0f}" if effect and (effect.low > 0 or effect.high < 0) else "-"


def format_needed_episodes(skill: SkillReport) -> str:
    return f"{skill.needed.episodes:,}" if skill.needed else "-"


def format_interval(effect: EffectEstimate, decimals: int = 0) -> str:
    numbers = (f"{value:+z,.{decimals}f}" for value in (effect.estimate, effect.low, effect.high))
    return "{} ({} to {})".format(*numbers)


def list_legend_notes(skills: list[SkillReport]) -> list[str]:
    """Return a note for each column or label that the rows of `skills` use."""
    notes = {
        "Fitness is the share of its uses that succeeded, which mostly measures its tasks.": any(
            skill.measured_fitness is not None for skill in skills
        ),
        "Lift is success with a skill minus success without it, in points.": any(
            skill.lift for skill in skills
        ),
        "An observed lift is not from a randomised test, so it gives no verdict.": any(
            skill.lift and skill.lift.evidence == "observed" for skill in skills
        ),
        "Judged means that a model graded canary runs, without seeing the arm.": any(
            map(_is_judged, skills)
        ),
        "Model-written cases were drafted from the skill's description.": any(
            skill.lift and skill.lift.model_written for skill in skills
        ),
        "Tokens is a skill's effect on an episode, where that is clear.": any(
            format_token_effect(skill) != "-" for skill in skills
        ),
        "Lately marks the episodes since a skill's lift changed.": any(
            skill.recent_lift for skill in skills
        ),
        "Needs is how many more randomised episodes give an even chance of a verdict.": any(
            skill.needed for skill in skills
        ),
    }
    return [note for note, applies in notes.items() if applies]


def _is_judged(skill: SkillReport) -> bool:
    return any(lift and lift.judged for lift in (skill.lift, *skill.by_model.values()))


def describe_evidence(skill: SkillReport) -> str:
    """Describe the skill's sample, and the sample size that a verdict needs."""
    if not (lift := skill.deciding_lift):
        text = "Nothing compares success with it and without it yet."
    else:
        text = f"{describe_sample(lift, bool(skill.recent_lift))}."
        if lift.evidence == "observed":
            text += " That is only observed: the two groups of tasks may differ."
    return f"{text} {skill.needed.format_message('randomised episodes')}" if skill.needed else text
