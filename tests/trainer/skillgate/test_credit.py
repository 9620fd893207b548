"""Credit assignment and the starvation audit."""

import math

from skillcull.trainer.skillgate.audit import audit_starvation
from skillcull.trainer.skillgate.credit import RolloutTrajectory, assign_credit
from skillcull.trainer.skillgate.token_roles import EXECUTION


def build_trajectory(read, reward, length=9):
    return RolloutTrajectory([0, *[EXECUTION] * length], [read], "oracle", reward)


def test_outcome_only_penalizes_an_oracle_read_in_a_failed_rollout():
    group = [build_trajectory("oracle", 0), build_trajectory("other", 1)]
    assert (
        assign_credit([group], "outcome-only")[0].task[0]
        < 0
        < assign_credit([group])[0].selector[0]
    )


def test_a_missing_reward_is_not_a_failure():
    credits = assign_credit(
        [[build_trajectory("a", math.nan), build_trajectory("a", 1), build_trajectory("a", 1)]]
    )
    assert {value for credit in credits for value in credit.task} == {0}


def test_starvation_audit_buckets_by_length():
    short, long = audit_starvation(
        [
            [build_trajectory("oracle", 0), build_trajectory("other", 1)],
            [build_trajectory("oracle", 1, 99)] * 2,
        ]
    )
    assert short == (16, 2, 0.1, 1, -1)
    assert (long.tokens, long.share, long.sign) == (128, 0.01, 0)
