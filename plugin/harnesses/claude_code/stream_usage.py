"""Count the tokens that a `stream-json` run reports only in its `result` row."""

from skillcull.plugin.transcripts.events import TurnEvent, UsageEvent
from skillcull.plugin.transcripts.json_values import JsonObject, as_object, get_string, sum_counts

INPUT_TOKEN_KEYS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_MODEL_TOKEN_KEYS = (
    "inputTokens",
    "outputTokens",
    "cacheReadInputTokens",
    "cacheCreationInputTokens",
)


class StreamUsageCounter:
    def __init__(self) -> None:
        self._turn_tokens: dict[str, int] = {}
        self._session_totals: dict[str, int] = {}

    @property
    def is_running(self) -> bool:
        """Whether there has been a reply since the last `result`."""
        return bool(self._turn_tokens)

    def add_turn(self, turn: TurnEvent) -> None:
        self._turn_tokens[turn.id] = turn.tokens

    def get_remainder(self, result: JsonObject) -> UsageEvent:
        """Return the tokens since the previous `result` that no turn has counted.

        `usage` covers only the main agent. `modelUsage` includes subagents, but is cumulative over
        the session, resumes included.
        """
        counted, self._turn_tokens = sum(self._turn_tokens.values()), {}
        output_tokens = sum_counts(result.get("usage"), "output_tokens")
        session, cumulative = (
            get_string(result, "session_id"),
            _sum_model_tokens(result.get("modelUsage")),
        )
        increase = cumulative - self._session_totals.get(session, 0)
        self._session_totals[session] = cumulative
        if "model_usage_since_last_result" in result:
            increase = _sum_model_tokens(result["model_usage_since_last_result"])
        elif increase < counted:  # a new process restarted the count
            increase = cumulative
        id_ = get_string(result, "uuid") or f"result:{cumulative}"
        return UsageEvent(None, id_, max(increase - counted, output_tokens))


def _sum_model_tokens(usage_by_model: object) -> int:
    return sum(
        sum_counts(usage, *_MODEL_TOKEN_KEYS) for usage in as_object(usage_by_model).values()
    )
