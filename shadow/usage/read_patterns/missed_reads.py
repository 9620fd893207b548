"""Find the listed skills that the agent does not read for prompts that fit them."""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from skillcull.core.ledger.queries.read_history import ConversationOffers, PromptRow, load_offers
from skillcull.core.models.skill import Skill
from skillcull.core.search.relevance.classifier import load_vocabulary
from skillcull.core.search.relevance.features import get_term_weights
from skillcull.core.search.retrieval.document import build_document
from skillcull.core.search.retrieval.postings import FloatArray
from skillcull.core.search.text.small_talk import SMALL_TALK_TERMS
from skillcull.core.utils.text import format_count
from skillcull.shadow.usage.canary_command import format_canary_command
from skillcull.shadow.usage.read_patterns.history import ReadHistory
from skillcull.shadow.usage.read_patterns.model import MAX_WORDS, ReadProblem, format_words
from skillcull.shadow.usage.read_patterns.skill_text import (
    extract_listed_terms,
    map_terms_to_words,
)
from skillcull.shadow.usage.skill_usage import LibraryUsage, SkillUsage

_MIN_MISSES = 2
_MIN_RELEVANCE = 1.0
"""Above the prompt hook's threshold of 0, because a history has many prompts to match by chance."""
_MAX_RELEVANCE_GAP = 1.0
"""Skills whose relevance differs by less than this fit a prompt about equally well."""
_MIN_MISSES_PER_READ = 2
_MIN_OVERLAP = 0.05
_MAX_CANDIDATES = 25
_MAX_SCORED_PROMPTS = 60
_MIN_WORD_SCORE = 0.3


class _Match(NamedTuple):
    episode: PromptRow
    skill: Skill
    score: float
    other_reads: frozenset[str] = frozenset()


def find_missed_skills(
    history: ReadHistory, skills: list[Skill], usage: LibraryUsage, over_read: Collection[str]
) -> list[ReadProblem]:
    """The skills in `over_read` are neither missed, nor read instead of another."""
    skills = [skill for skill in skills if skill.name not in over_read]
    matches = sorted(_match_descriptions(history, skills), key=lambda match: -match.score)
    queues = _group_unread_matches(history, matches, usage)
    problems = []
    for queue, results in zip(queues, _score_queues(history, queues, over_read), strict=True):
        misses = list(filter(None, results))
        if len(misses) >= _MIN_MISSES:
            read_count = history.count_read_conversations(misses[0].skill.name)
            estimated_count = len(queue) * len(misses) / len(results)
            if estimated_count > _MIN_MISSES_PER_READ * read_count:
                problems.append(_build_problem(history, misses, read_count, usage))
    return sorted(problems, key=lambda problem: (-problem.episodes, problem.skill))


def _compute_term_weights(terms: Collection[int]) -> FloatArray:
    idf, topicality = get_term_weights(load_vocabulary(), np.fromiter(terms, np.uint32))
    return idf * topicality


def _match_descriptions(history: ReadHistory, skills: list[Skill]) -> Iterator[_Match]:
    """Pair each distinct prompt with the skill whose name and description overlap it most."""
    episodes = {history.get_terms(e.prompt): e for e in history.episodes if e.prompt}
    prompt_terms = frozenset().union(*episodes)
    if not skills or not prompt_terms:
        return
    documents = [build_document(skill, "") for skill in skills]
    terms = prompt_terms.intersection(term for each in documents for term in each.summary)
    rows = {term: row for row, term in enumerate(terms)}
    weights = _compute_term_weights(terms)
    is_present = np.zeros((len(rows), len(skills)), np.uint8)
    for column, document in enumerate(documents):
        for value, skill_terms in ((1, document.summary), (2, document.name)):
            is_present[[rows[term] for term in skill_terms if term in rows], column] = value
    for episode_terms, episode in episodes.items():
        indexes = [rows[term] for term in episode_terms & terms]
        overlaps = weights[indexes] @ is_present[indexes] / (len(episode_terms) + 10) ** 0.5
        if overlaps[best := int(overlaps.argmax())] >= _MIN_OVERLAP:
            yield _Match(episode, skills[best], float(overlaps[best]))


def _group_unread_matches(
    history: ReadHistory, matches: list[_Match], usage: LibraryUsage
) -> list[list[_Match]]:
    """Group by skill, with one match for each conversation that listed it and did not read it."""
    groups: dict[str, dict[str, _Match]] = defaultdict(dict)
    for match in matches:
        conversation = history.conversations[match.episode.conversation]
        reads = {read.skill for e in conversation for read in history.reads_by_episode[e.number]}
        if match.skill.name not in reads:
            unread = match._replace(other_reads=frozenset(reads))
            groups[match.skill.name].setdefault(match.episode.conversation, unread)
    candidates = [list(group.values()) for group in groups.values() if len(group) >= _MIN_MISSES]
    candidates.sort(key=lambda group: -group[_MIN_MISSES - 1].score)
    queues: list[list[_Match]] = []
    for group in candidates:
        if len(queues) == _MAX_CANDIDATES:
            break
        name = group[0].skill.name
        numbers = [e.number for m in group for e in history.conversations[m.episode.conversation]]
        offers = load_offers(history.db, name, numbers)
        start_time = history.find_description_time(group[0].skill)
        queue = [
            match
            for match in group
            if match.episode.time >= start_time
            and _was_listed(history, match, offers, usage.skills[name])
        ]
        if len(queue) >= _MIN_MISSES:
            queues.append(queue)
    return queues


def _score_queues(
    history: ReadHistory, queues: list[list[_Match]], over_read: Collection[str]
) -> list[list[_Match | None]]:
    """Return `_confirm_miss` for a prefix of each queue. The model is too slow for every match.

    The queues are served round-robin. One ends once its rejections lead its misses by 2.
    """
    results: list[list[_Match | None]] = [[] for _ in queues]
    pending = deque(zip(queues, results, strict=True))
    for _ in range(_MAX_SCORED_PROMPTS):
        if not pending:
            break
        queue, scored = pending.popleft()
        scored.append(_confirm_miss(history, queue[len(scored)], over_read))
        if len(scored) < len(queue) and 2 * scored.count(None) <= len(scored) + 1:
            pending.append((queue, scored))
    return results


def _was_listed(
    history: ReadHistory, match: _Match, offers: ConversationOffers, usage: SkillUsage
) -> bool:
    """Use the conversation's recorded listing or, without one, where and when it was installed."""
    episode = match.episode
    conversation = history.conversations[episode.conversation]
    numbers = [each.number for each in conversation if each.time <= episode.time]
    if not offers.episodes_with_offers.isdisjoint(numbers):
        recorded = [offers.is_offered[number] for number in numbers if number in offers.is_offered]
        return bool(recorded) and recorded[-1]
    if episode.harness and not match.skill.get_locations(episode.harness):
        return False
    first_seen = usage.first_seen
    return bool(usage.listing_tokens and first_seen and first_seen.timestamp() <= episode.time)


def _confirm_miss(history: ReadHistory, match: _Match, over_read: Collection[str]) -> _Match | None:
    """Return None unless the skill is among the most relevant, and no relevant skill was read."""
    name = match.skill.name
    relevance = history.compute_relevance(match.episode.prompt, [name, *match.other_reads])
    score = relevance.get(name, 0)
    if score < _MIN_RELEVANCE or score < max(relevance.values()) - _MAX_RELEVANCE_GAP:
        return None
    if any(relevance.get(other, 0) > _MIN_RELEVANCE for other in match.other_reads):
        return None
    reads = history.reads_by_episode[match.episode.number]
    read_instead = {read.skill for read in reads if read.is_chosen_by_agent}
    return match._replace(score=score, other_reads=frozenset(read_instead.difference(over_read)))


def _build_problem(
    history: ReadHistory, misses: list[_Match], read_count: int, usage: LibraryUsage
) -> ReadProblem:
    skill = misses[0].skill
    reads = format_count(read_count, "other") if read_count else "no other"
    words = _find_missing_words(history, misses)
    best_first = sorted(misses, key=lambda miss: -miss.score)
    return ReadProblem(
        skill=skill.name,
        kind="missed",
        episodes=len(misses),
        total_episodes=len(misses) + read_count,
        example_prompts=history.format_examples(miss.episode.prompt for miss in best_first),
        words=words,
        message=f"Not read in {len(misses):,} conversations with a prompt on its subject, and "
        f"read in {reads}. {' '.join(_describe_causes(misses, words, usage))}",
        command=format_canary_command(skill.name, triggers=True),
    )


def _find_missing_words(history: ReadHistory, misses: list[_Match]) -> list[str]:
    """Return the topical words that the prompts share with the body, but not the description.

    A word that only the prompts have could be private, and a report may be shared.
    """
    skill = misses[0].skill
    listed_terms = extract_listed_terms(skill)
    text = history.library.read_skill_text(skill)
    text_counts = Counter(build_document(skill, text).full_text)
    counts = Counter(term for miss in misses for term in history.get_terms(miss.episode.prompt))
    words = map_terms_to_words(text)
    terms = sorted(
        (counts.keys() & words & text_counts.keys()) - {*listed_terms, *SMALL_TALK_TERMS}
    )
    scores = {
        term: weight * counts[term] * math.log(text_counts[term])
        for term, weight in zip(terms, _compute_term_weights(terms), strict=True)
    }
    terms = sorted((t for t in terms if scores[t] >= _MIN_WORD_SCORE), key=lambda t: -scores[t])
    return [words[term] for term in terms[:MAX_WORDS]]


def _describe_causes(misses: list[_Match], words: list[str], usage: LibraryUsage) -> list[str]:
    name, causes = misses[0].skill.name, []
    for harness in sorted({miss.episode.harness or "" for miss in misses} & usage.agents.keys()):
        listing = usage.agents[harness]
        if name in listing.dropped or name in listing.truncated:
            verb = "drops" if name in listing.dropped else "cuts"
            causes.append(
                f"The listing in {harness} {verb} its description: shorten it, or unlist others."
            )
    alternatives = Counter(other for miss in misses for other in sorted(miss.other_reads))
    for other, count in alternatives.most_common(1):
        if count >= max(_MIN_MISSES, len(misses) / 2):
            causes.append(f"In {count:,} of them the agent read {other} instead.")
    if words:
        causes.append(f"Those prompts say {format_words(words)}, which its description lacks.")
    return causes or [
        "Its description has their main words: add what the agent gains by reading it."
    ]
