"""Simulated tasks: select one of 16 skills, then emit a long action sequence that can fail."""

from itertools import product
from random import Random
from typing import NamedTuple

from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

from skillcull.plugin.selector.tool_calls import parse_read_skill_names
from skillcull.trainer.data.examples import SlateExample

TOPICS = ["pdf", "mail", "git", "sql", "docker", "dns", "csv", "video"]
OPERATIONS = ["create", "delete", "merge", "split", "verify", "backup", "restore", "convert"]
NAMES = [*"ABCDEFGHIJKLMNOP"]
CALL_PREFIX, CALL_SUFFIX = (
    '<tool_call>{"name":"read_skill","arguments":{"name":"',
    '"}}</tool_call>',
)
ACTIONS, ERROR_ACTION = [f"act{n}" for n in range(8)], "slip"
WORK_TOKENS = 45
REPLY_TOKENS = 3 + WORK_TOKENS

# Derived from the paper's initial policy, not tuned: 40% of correct reads fail (0.75 * 0.8 = 0.6),
# and 41% of tasks pass with 38% correct reads, so a wrong read halves the success probability.
TEACHER_ERROR_FREE_RATE = 0.75
SUCCESS_WITH_ORACLE, SUCCESS_WITHOUT_ORACLE = 0.8, 0.4

Skill = tuple[str, str]
SKILLS = list(product(TOPICS, OPERATIONS))
HELD_OUT = [(t, r) for t, r in SKILLS if (TOPICS.index(t) + OPERATIONS.index(r)) % 4 == 0]
TRAINING = [skill for skill in SKILLS if skill not in HELD_OUT]


class SimulatedTask(NamedTuple):
    target: Skill
    slate: dict[Skill, str]
    """Names are assigned randomly per slate, so the oracle's name cannot be memorised."""

    @property
    def oracle(self) -> str:
        return self.slate[self.target]

    @property
    def misleading(self) -> list[str]:
        on_topic = [name for (topic, _), name in self.slate.items() if topic == self.target[0]]
        return [name for name in on_topic if name != self.oracle]

    @property
    def prompt(self) -> list[str]:
        cards = [word for skill, name in self.slate.items() for word in (*skill, name)]
        return [*cards, *self.target]

    def to_example(self) -> SlateExample:
        return SlateExample(
            task=" ".join(self.target),
            oracle=self.oracle,
            provenance="canary",
            slate=[*self.slate.values()],
            misleading=self.misleading,
        )


def sample_task(oracles: list[Skill], rng: Random) -> SimulatedTask:
    topic, operation = target = rng.choice(oracles)
    misleading = [(t, r) for t, r in SKILLS if t == topic and r != operation]
    related = [(t, r) for t, r in SKILLS if t != topic and r == operation]
    unrelated = [(t, r) for t, r in SKILLS if t != topic and r != operation]
    skills = [target]
    for candidates in (misleading, related, unrelated):
        skills += rng.sample(candidates, 5)
    rng.shuffle(skills)
    return SimulatedTask(target, dict(zip(skills, rng.sample(NAMES, len(NAMES)), strict=True)))


def sample_teacher_choice(target: Skill, task: SimulatedTask, rng: Random) -> str:
    """Confuse the first four operations, and the last four, so that 1 read in 3 is correct.

    With uniformly random errors the oracle would remain the mode, leaving nothing to learn.
    """

    def get_equivalence_class(skill: Skill) -> tuple[str, bool]:
        return skill[0], skill[1] in OPERATIONS[:4]

    return rng.choice(
        [
            n
            for s, n in task.slate.items()
            if get_equivalence_class(s) == get_equivalence_class(target)
        ]
    )


def sample_demonstration(task: SimulatedTask, rng: Random) -> list[str]:
    step_success_rate = TEACHER_ERROR_FREE_RATE ** (1 / WORK_TOKENS)
    actions = [
        rng.choice(ACTIONS) if rng.random() < step_success_rate else ERROR_ACTION
        for _ in range(WORK_TOKENS)
    ]
    return [CALL_PREFIX, sample_teacher_choice(task.target, task, rng), CALL_SUFFIX, *actions]


def compute_success_probability(reply: list[str], oracle: str) -> float:
    if sum(word in ACTIONS for word in reply) < WORK_TOKENS or ERROR_ACTION in reply:
        return 0.0
    return (
        SUCCESS_WITH_ORACLE
        if oracle in parse_read_skill_names("".join(reply))
        else SUCCESS_WITHOUT_ORACLE
    )


def create_tokenizer() -> PreTrainedTokenizerFast:
    words = [
        "<pad>",
        "<end>",
        CALL_PREFIX,
        CALL_SUFFIX,
        ERROR_ACTION,
        *ACTIONS,
        *TOPICS,
        *OPERATIONS,
        *NAMES,
    ]
    tokenizer = Tokenizer(
        models.WordLevel({word: index for index, word in enumerate(words)}, "<pad>")
    )
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.decoder = decoders.Fuse()  # a space would become part of the skill's name
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="<pad>", eos_token="<end>")


TOKENIZER = create_tokenizer()
_TOKEN_IDS = TOKENIZER.get_vocab()


def encode_words(words: list[str]) -> list[int]:
    return [_TOKEN_IDS[word] for word in words]
