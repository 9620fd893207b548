"""Implement the tools independently of the transport. Each records its event before returning."""

import logging
import os
from collections.abc import Iterable

from skillcull.contracts.evaluator import ContractEvaluator
from skillcull.contracts.probes.environment import REMOTE_ENVIRONMENT
from skillcull.contracts.probes.probe import EnvironmentProbe
from skillcull.core.errors import InvalidInputError, LimitExceededError, NotFoundError
from skillcull.core.library.skill_library import SkillLibrary
from skillcull.core.models.enums import FailureCategory, ReadChannel
from skillcull.core.models.episode import Episode, Offer, Outcome, Read, generate_id, get_utc_now
from skillcull.core.models.skill import Skill
from skillcull.core.releases.active_release import ActiveRelease
from skillcull.core.releases.slate import ContractCheck, SlateCandidate, is_offerable, select_slate
from skillcull.core.utils.text import (
    decode_text,
    is_binary,
    replace_surrogates,
    replace_unprintable,
)
from skillcull.plugin.common import responses
from skillcull.plugin.common.agent_environment import load_environment
from skillcull.plugin.common.caller import ToolCaller
from skillcull.plugin.common.variables import expand_variables
from skillcull.plugin.harnesses.registry import HARNESS_TITLES
from skillcull.plugin.harnesses.visibility import NativeVisibility
from skillcull.plugin.selector.reranker import rerank_skills
from skillcull.plugin.server.episode_resolver import EpisodeResolver
from skillcull.plugin.server.initializer import BackgroundInitializer
from skillcull.plugin.server.results import (
    BinaryFileResult,
    EntryNotes,
    SlateResult,
    TextPageResult,
)
from skillcull.plugin.server.skill_resolver import SkillResolver

logger = logging.getLogger(__name__)

MAX_TASK_LENGTH = 200_000


class ToolService:
    """The message of every `SkillcullError` raised here is written for the model."""

    def __init__(self, initializer: BackgroundInitializer) -> None:
        self._initializer = initializer
        self._active_release = ActiveRelease(initializer.home)
        self._episode_resolver = EpisodeResolver(initializer)
        self._evaluators: dict[str, ContractEvaluator] = {}
        self.skill_resolver = SkillResolver(initializer, self._active_release)

    @property
    def library(self) -> SkillLibrary:
        return self._initializer.get_library()

    @property
    def _cached_library(self) -> SkillLibrary:
        return self._initializer.get_library(allow_stale=True)

    def find_skills(self, caller: ToolCaller, task: str, limit: int) -> SlateResult:
        """Open an episode for `task`, and offer up to `limit` skills.

        Raises:
            LimitExceededError: `task` is longer than `MAX_TASK_LENGTH`.
        """
        if len(task) > MAX_TASK_LENGTH:
            raise LimitExceededError(f"Describe the task in under {MAX_TASK_LENGTH:,} characters.")
        from skillcull.core.search.ranker.model import load_ranker

        library, release = self._cached_library, self._active_release.load_release()
        ranked = library.search(task, load_ranker(library.store, release.ranker))
        ranked = self.skill_resolver.filter_enabled(caller, ranked)
        if release.selector:
            offerable = (s for s in ranked if is_offerable(s, release.get_skill_status(s)))
            ranked = rerank_skills(self._initializer.home, release.selector, task, offerable)
        slate = self._select_slate(caller, ranked, task, limit)
        slate = responses.truncate_slate(slate, responses.MAX_SLATE_CHARACTERS)
        episode = self._episode_resolver.open_episode(caller, task)
        return SlateResult(episode.id, self._record_offers(episode, slate))

    def offer_page(self, caller: ToolCaller, skills: list[Skill], is_first: bool) -> list[Skill]:
        """Offer one page of a full listing. The first page opens an episode."""
        if is_first:
            episode = self._episode_resolver.open_episode(caller, None)
        else:
            episode = self._episode_resolver.resolve_or_open_episode(caller, None)
        enabled = self.skill_resolver.filter_enabled(caller, skills)
        return self._record_offers(episode, self._select_slate(caller, enabled, "", len(skills)))

    def read_skill(
        self, caller: ToolCaller, name: str, file: str | None, handle: str | None, page: int
    ) -> TextPageResult | BinaryFileResult:
        """Return one page of a skill's file, and record the read.

        Args:
            file: A bundled file's path, or None for the entry file.
            handle: The episode handle that `find_skills` returned, if the model passed it.
            page: The page number, from 1.

        Raises:
            NotFoundError: `name` or `file` does not exist.
            SkillUnavailableError: The skill is retired, blocked or disabled.
            InvalidInputError: `page` is out of range.
        """
        skill = self.skill_resolver.resolve_skill(caller, name)
        path = _resolve_file_path(skill, file) if file else skill.entry
        content = self.library.read_file(skill, path)
        if is_binary(content):
            return BinaryFileResult(skill, path, len(content), bool(caller.member))
        if path == skill.entry:
            text, notes = self.expand_entry(caller, skill, decode_text(content, skill.encoding))
        else:  # as in the harnesses, bundled files are not templates
            text, notes = decode_text(content), None
        pages = responses.split_pages(text)
        if not 1 <= page <= len(pages):
            raise InvalidInputError(f"{path} has pages 1 to {len(pages)}.")
        text = pages[page - 1]
        check = self.record_read(caller, skill, path, len(text.encode()), handle)
        return TextPageResult(skill, text, page, len(pages), check, notes)

    def report_outcome(
        self, caller: ToolCaller, reward: float, failure: FailureCategory | None, handle: str | None
    ) -> None:
        """Record a claimed outcome. Raises `NotFoundError` if `caller` has no such episode."""
        episode_id = self._episode_resolver.find_episode_id(caller, handle)
        if not episode_id:
            raise NotFoundError("There is no such episode. Pass the one that find_skills gave.")
        outcome = Outcome(reward=reward, source="claimed", failure=failure, time=get_utc_now())
        episode = Episode(id=episode_id, member=caller.member, outcomes=[outcome])
        self._initializer.get_recorder().record_episode(episode)

    def expand_entry(self, caller: ToolCaller, skill: Skill, text: str) -> tuple[str, EntryNotes]:
        """Return the entry file's `text` with its variables expanded, and the notes on it."""
        expansion = expand_variables(text, skill, caller, self._initializer.project)
        notes = EntryNotes(
            self._get_evaluator(caller).find_missing_programs(skill),
            expansion.unresolved,
            expansion.has_inline_commands,
            is_remote=bool(caller.member),
        )
        return replace_surrogates(expansion.text), notes

    def record_read(
        self,
        caller: ToolCaller,
        skill: Skill,
        path: str,
        size: int,
        handle: str | None = None,
        via: ReadChannel = "served",
    ) -> ContractCheck | None:
        """Record a read of `size` bytes. Returns the contract check, if `skill` has a contract."""
        check = self._get_evaluator(caller).evaluate_skill(skill)
        episode = self._episode_resolver.resolve_or_open_episode(caller, handle)
        episode.reads = [
            Read(
                skill=skill.name,
                version=skill.version,
                via=via,
                contract=check.status if check else None,
                file=None if path == skill.entry else replace_unprintable(path),
                size=size,
                time=get_utc_now(),
                id=generate_id(),
            )
        ]
        self._initializer.get_recorder().record_episode(episode)
        logger.debug("Episode %s read %d bytes of %r (%s)", episode.id, size, skill.name, via)
        return check

    def _select_slate(
        self, caller: ToolCaller, ranked: Iterable[Skill], task: str, limit: int
    ) -> list[SlateCandidate]:
        visibility = NativeVisibility(self._initializer.home, caller.local_harness)
        return select_slate(
            ranked,
            self._active_release.load_release(),
            self._cached_library.store,
            task=task,
            conversation=caller.conversation,
            limit=limit,
            check_contract=self._get_evaluator(caller).evaluate_skill,
            is_listed_natively=visibility.is_listed_natively,
        )

    def _get_evaluator(self, caller: ToolCaller) -> ContractEvaluator:
        """Keep one evaluator per environment and harness, so that probe results stay cached."""
        home = self._initializer.home
        environment = load_environment(home, caller.conversation) if caller.episode else None
        if caller.member:
            environment = REMOTE_ENVIRONMENT
        key = ascii((environment, caller.harness in HARNESS_TITLES and caller.harness))
        if key not in self._evaluators:
            if environment:
                probe = EnvironmentProbe(home, environment)
            else:
                probe = EnvironmentProbe.from_local_process(home, self._initializer.project)
            self._evaluators[key] = ContractEvaluator(self._cached_library, probe, caller.harness)
        return self._evaluators[key]

    def _record_offers(self, episode: Episode, slate: list[SlateCandidate]) -> list[Skill]:
        episode.offers = [Offer.model_validate(candidate.to_offer()) for candidate in slate]
        self._initializer.get_recorder().record_episode(episode)
        offered = [candidate.skill for candidate in slate if candidate.offered]
        logger.debug("Episode %s: offered %d of %d skills", episode.id, len(offered), len(slate))
        return offered


def _resolve_file_path(skill: Skill, file: str) -> str:
    """Allow only paths in `skill.files`, which prevents traversal and symlink escapes."""
    if file in skill.files:
        return file
    if file.lower() == skill.entry.lower():
        return skill.entry
    normalized = replace_unprintable(file).replace("\\", "/")
    real_path = os.path.realpath(os.path.join(skill.directory, normalized))
    path = real_path.removeprefix(skill.directory + os.sep).replace(os.sep, "/")
    if path not in skill.files:
        raise NotFoundError(replace_unprintable(responses.format_unknown_file(skill, file)))
    return path
