"""Find the skills that the agent often reads for prompts on other subjects."""

import math
import random
from collections import Counter
from pathlib import PurePath
from typing import NamedTuple

from skillcull.core.ledger.queries.read_history import PromptRow
from skillcull.core.models.skill import Skill
from skillcull.core.search.text.mentions import is_requested_by_name
from skillcull.core.search.text.small_talk import SMALL_TALK_TERMS, is_small_talk
from skillcull.shadow.usage.canary_command import format_canary_command
from skillcull.shadow.usage.read_patterns.catch_all import find_catch_all_phrases
from skillcull.shadow.usage.read_patterns.history import ReadHistory
from skillcull.shadow.usage.read_patterns.model import MAX_WORDS, ReadProblem, format_words
from skillcull.shadow.usage.read_patterns.skill_text import (
    extract_listed_terms,
    get_listed_description,
    map_terms_to_words,
)
from skillcull.shadow.usage.skill_usage import LibraryUsage, SkillUsage

_MIN_READ_CONVERSATIONS = 8
_MIN_READ_SHARE = 0.05
_CATCH_ALL_READ_SHARE = 0.3
_UNCONDITIONAL_READ_SHARE = 0.8
_MAX_CANDIDATES = 6
_SAMPLE_SIZE = 16
_MIN_SAMPLE_SIZE = 5
_MAX_RELATED_LEAD = 5
"""Sampling stops once this many more prompts are related than unrelated."""
_UNRELATED_MARGIN = -2.0
"""A prompt whose relevance is below this is on another subject."""
_MIN_UNRELATED_SHARE = 0.6
_MIN_UNEXPLAINED_SHARE = 0.9
"""Applies if the description has no fault: a prompt can be on a subject without naming it."""
_MIN_EXAMPLE_TERMS = 6
_MIN_WORD_READS = 3
_MIN_WORD_Z_SCORE = 3


class _Candidate(NamedTuple):
    skill: Skill
    episodes: list[PromptRow]
    """The episodes in which the agent could have chosen to read it."""
    reads: list[PromptRow]
    """Those in which it did."""
    conversation_count: int
    read_conversation_count: int

    @property
    def read_share(self) -> float:
        return self.read_conversation_count / self.conversation_count


def find_over_read_skills(
    history: ReadHistory, skills: list[Skill], usage: LibraryUsage
) -> list[ReadProblem]:
    candidates = filter(None, (_build_candidate(history, s, usage.skills[s.name]) for s in skills))
    most_read = sorted(candidates, key=lambda each: -len(each.reads))[:_MAX_CANDIDATES]
    problems = (_examine_candidate(history, c, usage.skills[c.skill.name]) for c in most_read)
    return sorted(filter(None, problems), key=lambda problem: -problem.tokens_saved)


def _build_candidate(history: ReadHistory, skill: Skill, usage: SkillUsage) -> _Candidate | None:
    """Return None unless the agent, and not the user, often chose to read `skill`."""
    events = history.reads_by_skill.get(skill.name, [])
    numbers = {read.episode for read in events if read.is_chosen_by_agent}
    numbers -= {read.episode for read in events if read.via == "user"}
    if len(numbers) < _MIN_READ_CONVERSATIONS:
        return None
    description_time = history.find_description_time(skill)
    reads = [
        episode
        for episode in history.episodes
        if episode.number in numbers
        and episode.time >= description_time
        and not is_requested_by_name(skill.declared_name, episode.prompt)
    ]
    read_conversation_count = len({episode.conversation for episode in reads})
    if read_conversation_count < _MIN_READ_CONVERSATIONS:
        return None
    installed_time = usage.first_seen.timestamp() if usage.first_seen else math.inf
    start_time = max(description_time, min(installed_time, reads[0].time))
    harnesses = {episode.harness for episode in reads}
    episodes = [e for e in history.episodes if e.time >= start_time and e.harness in harnesses]
    conversation_count = len({episode.conversation for episode in episodes})
    candidate = _Candidate(skill, episodes, reads, conversation_count, read_conversation_count)
    return candidate if candidate.read_share >= _MIN_READ_SHARE else None


def _examine_candidate(
    history: ReadHistory, candidate: _Candidate, usage: SkillUsage
) -> ReadProblem | None:
    skill, read_share = candidate.skill, candidate.read_share
    phrases = find_catch_all_phrases(get_listed_description(skill))
    phrases = phrases[:MAX_WORDS] if read_share >= _CATCH_ALL_READ_SHARE else []
    trigger_words = {} if phrases else _find_trigger_words(history, candidate)
    is_unconditional = read_share >= _UNCONDITIONAL_READ_SHARE and not _is_project_skill(candidate)
    if not (phrases or trigger_words or is_unconditional):
        return None
    relevance = _sample_relevance(history, candidate)
    unrelated = [prompt for prompt, margin in relevance.items() if margin < _UNRELATED_MARGIN]
    unrelated_share = None
    if len(relevance) >= _MIN_SAMPLE_SIZE:
        unrelated_share = len(unrelated) / len(relevance)
    elif not phrases:
        return None
    unrelated.sort(key=lambda p: (len(history.get_terms(p)) < _MIN_EXAMPLE_TERMS, relevance[p]))
    triggered = [p for p in unrelated if not history.get_terms(p).isdisjoint(trigger_words)]
    if triggered and len(triggered) >= _MIN_UNRELATED_SHARE * len(relevance):
        unrelated, shared_terms = triggered, frozenset().union(*map(history.get_terms, triggered))
        words = [word for term, word in trigger_words.items() if term in shared_terms][:MAX_WORDS]
        cause = f"Those prompts share {format_words(words)} with its description: be more specific."
    elif phrases and (unrelated_share is None or unrelated_share >= _MIN_UNRELATED_SHARE):
        words = phrases
        cause = f"Its description says {format_words(words)}: name the tasks that need it instead."
    elif is_unconditional and (unrelated_share or 0) >= _MIN_UNEXPLAINED_SHARE:
        words = []
        cause = "Narrow its description, or look for an instruction file or hook that asks for it."
    else:
        return None
    read_tokens = len(candidate.reads) * usage.read_tokens
    needless_tokens = round(read_tokens * (unrelated_share or 0))
    return ReadProblem(
        skill=skill.name,
        kind="over-read",
        episodes=len(candidate.reads),
        total_episodes=len(candidate.episodes),
        example_prompts=history.format_examples(unrelated),
        words=words,
        message=f"{_describe_reads(candidate, unrelated_share, read_tokens)} {cause}",
        tokens_saved=round(needless_tokens / candidate.conversation_count),
        command=format_canary_command(skill.name, triggers=True),
    )


def _is_project_skill(candidate: _Candidate) -> bool:
    """Whether it is installed in a project, where all of the work may be on its subject."""
    directory = PurePath(candidate.skill.directory)
    return all(e.project and directory.is_relative_to(e.project) for e in candidate.reads)


def _find_trigger_words(history: ReadHistory, candidate: _Candidate) -> dict[int, str]:
    """Return the description's words that make a read more likely, most frequent first."""
    words = map_terms_to_words(get_listed_description(candidate.skill))
    read_counts, counts = (
        Counter(term for e in episodes for term in history.get_terms(e.prompt).intersection(words))
        for episodes in (candidate.reads, candidate.episodes)
    )
    read_rate = len(candidate.reads) / len(candidate.episodes)
    return {
        term: words[term]
        for term, read_count in read_counts.most_common()
        if read_count >= _MIN_WORD_READS
        and term not in SMALL_TALK_TERMS
        and read_count - counts[term] * read_rate
        > _MIN_WORD_Z_SCORE * math.sqrt(counts[term] * read_rate * (1 - read_rate))
    }


def _sample_relevance(history: ReadHistory, candidate: _Candidate) -> dict[str, float]:
    """Return the skill's relevance to a reproducible sample of the prompts that it was read for."""
    name, relevance, related_lead = candidate.skill.name, dict[str, float](), 0
    listed_terms = set(extract_listed_terms(candidate.skill)) - SMALL_TALK_TERMS
    reads = list({e.prompt: e for e in candidate.reads if not is_small_talk(e.prompt)}.values())
    for episode in random.Random(0).sample(reads, min(len(reads), _SAMPLE_SIZE)):
        margin = history.compute_relevance(episode.prompt, [name]).get(name, -math.inf)
        first_prompt = history.conversations[episode.conversation][0].prompt
        is_follow_up = first_prompt != episode.prompt
        if (
            margin < _UNRELATED_MARGIN
            and is_follow_up
            and listed_terms & history.get_terms(first_prompt)
        ):
            # A follow-up, such as "now the second file", keeps the conversation's subject.
            margin = max(margin, history.compute_relevance(first_prompt, [name]).get(name, margin))
        relevance[episode.prompt] = margin
        related_lead += -1 if margin < _UNRELATED_MARGIN else 1
        if related_lead == _MAX_RELATED_LEAD:
            break
    return relevance


def _describe_reads(candidate: _Candidate, unrelated_share: float | None, read_tokens: int) -> str:
    counts = f"{len(candidate.reads):,} of {len(candidate.episodes):,} episodes"
    # A read stays in the context, so an agent seldom repeats it in the conversation.
    if candidate.read_share > 1.2 * len(candidate.reads) / len(candidate.episodes):
        total = candidate.conversation_count
        counts = f"{candidate.read_conversation_count:,} of {total:,} conversations"
    if unrelated_share is None:
        return f"Read in {counts}, which cost about {read_tokens:,} tokens."
    share = "Nearly all" if unrelated_share >= 0.95 else f"About {round(unrelated_share, 1):.0%}"
    return (
        f"Read in {counts}. {share} of those reads were for prompts on other subjects, and cost "
        f"about {round(read_tokens * unrelated_share):,} tokens."
    )
