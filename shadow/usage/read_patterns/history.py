"""The recent episodes, with their reads and the relevance of their prompts to each skill."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from sqlalchemy import Connection

from skillcull.core.ledger.queries import read_history
from skillcull.core.ledger.queries.read_history import PromptRow, ReadEventRow
from skillcull.core.ledger.retention import get_retention_policy
from skillcull.core.ledger.tokens import load_token_owners
from skillcull.core.library.skill_library import SkillLibrary
from skillcull.core.models.skill import Skill
from skillcull.core.search.retrieval.query import SearchQuery, remove_negated_phrases
from skillcull.core.search.text.tokenizer import extract_terms
from skillcull.core.utils.frontmatter import parse_document
from skillcull.core.utils.text import decode_text, to_single_line
from skillcull.shadow.usage.scope import ReportScope

MAX_EPISODES = 2_000

_MAX_PROMPT_LENGTH = 600
_EXAMPLE_COUNT = 3
_MAX_EXAMPLE_LENGTH = 160


class ReadHistory:
    """The latest `MAX_EPISODES` live episodes in `scope`, oldest first."""

    def __init__(self, db: Connection, library: SkillLibrary, scope: ReportScope) -> None:
        self.db, self.library = db, library
        # Text that was stored before `privacy.task_text` was turned off is not used either.
        prompt_length = _MAX_PROMPT_LENGTH if get_retention_policy(db).stores_task_text else 0
        self.episodes = read_history.load_prompts(db, scope, MAX_EPISODES, prompt_length)
        self.conversations: dict[str, list[PromptRow]] = defaultdict(list)
        for episode in self.episodes:
            self.conversations[episode.conversation].append(episode)
        self.reads_by_episode: dict[int, list[ReadEventRow]] = defaultdict(list)
        self.reads_by_skill: dict[str, list[ReadEventRow]] = defaultdict(list)
        for read in read_history.load_reads(db, [episode.number for episode in self.episodes]):
            self.reads_by_episode[read.episode].append(read)
            self.reads_by_skill[read.skill].append(read)
        self._terms: dict[str, frozenset[int]] = {}

    def count_read_conversations(self, name: str) -> int:
        numbers = {read.episode for read in self.reads_by_skill[name]}
        return len({episode.conversation for episode in self.episodes if episode.number in numbers})

    def get_terms(self, prompt: str) -> frozenset[int]:
        if prompt not in self._terms:
            self._terms[prompt] = frozenset(extract_terms(remove_negated_phrases(prompt)))
        return self._terms[prompt]

    def compute_relevance(self, prompt: str, names: Iterable[str]) -> dict[str, float]:
        """Score `names` and the best matches for `prompt`. A skill above 0 is relevant."""
        query = SearchQuery.from_task(prompt)
        if not len(query.terms):
            return {}
        ids = [self._ids[name] for name in names if name in self._ids]
        margins = self.library.run_with_searcher(lambda each: each.compute_relevance(query, ids))
        return {self._names[id_]: margin for id_, margin in margins.items() if id_ in self._names}

    def find_description_time(self, skill: Skill) -> float:
        """Return the time at which the description last changed, or 0. It resets the evidence."""
        versions = read_history.load_version_times(self.db, skill.name, skill.origin)
        change_time = versions.pop(skill.version, 0)
        for version, first_seen in versions.items():
            if self._read_description(version, skill.entry) != skill.description:
                return change_time
            change_time = min(change_time, first_seen)
        return 0

    def format_examples(self, prompts: Iterable[str]) -> list[str]:
        """Return the first few `prompts`, but none on a team server: CI tokens get its report."""
        if load_token_owners(self.db):
            return []
        return [
            line if len(line) <= _MAX_EXAMPLE_LENGTH else f"{line[: _MAX_EXAMPLE_LENGTH - 3]}..."
            for line in list(dict.fromkeys(map(to_single_line, prompts)))[:_EXAMPLE_COUNT]
        ]

    def _read_description(self, version: str, entry: str) -> str | None:
        try:
            content = self.library.store.read_version_files(version).get(entry, b"")
        except OSError:
            return None
        return to_single_line(str(parse_document(decode_text(content))[0].get("description", "")))

    @cached_property
    def _ids(self) -> dict[str, int]:
        return self.library.get_ids()

    @cached_property
    def _names(self) -> dict[int, str]:
        return {skill_id: name for name, skill_id in self._ids.items()}
