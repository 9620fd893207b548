"""Decode a rollout's token ids, and assign their roles."""

from collections.abc import Collection, Sequence
from itertools import groupby
from typing import Any

from tokenizers.decoders import DecodeStream

from skillcull.trainer.skillgate.token_roles import OBSERVATION, TokenTrace, trace_turn


def trace_tokens(
    tokenizer: Any, ids: Sequence[int], generated: Sequence[int], stop_token_ids: Collection[int]
) -> TokenTrace:
    """Trace the ids as sampled, since re-encoding their text could tokenize it differently.

    `generated` is 1 for each token from the model, and 0 for each token of a tool result.
    """
    trace = TokenTrace([], [])
    for is_turn, segment in groupby(zip(ids, generated, strict=True), lambda pair: pair[1]):
        turn = [token for token, _ in segment]
        if is_turn:
            stream = DecodeStream(skip_special_tokens=False)
            pieces = [stream.step(tokenizer.backend_tokenizer, token) or "" for token in turn]
            roles, reads = trace_turn(pieces, turn[-1] in stop_token_ids, len(trace.reads))
        else:
            roles, reads = [OBSERVATION] * len(turn), []
        trace.roles.extend(roles)
        trace.reads.extend(reads)
    return trace
