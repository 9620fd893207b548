"""The product's enumerated values. Hooks import this, so keep its imports minimal."""

from typing import Literal

OutcomeSource = Literal["claimed", "inferred", "judged", "verified"]
"""The source of an outcome, in ascending precedence."""

ReadChannel = Literal["served", "native", "user", "carried", "fetched"]
"""How a skill entered the context.

`served`: by an MCP tool. `native`: by the harness. `user`: by the user's command. `carried`: in an
earlier episode of the conversation. `fetched`: as an MCP resource, which the client may not have
shown to the model.
"""

FailureCategory = Literal[
    "hallucinated-tool", "contradicts-environment", "rigid-steps", "permission-violation", "other"
]
ContractStatus = Literal["holds", "fails", "unknown"]
LifecycleState = Literal["trial", "active", "stable", "retired"]
ProposalAction = Literal[
    "promote", "stabilise", "demote", "retire", "narrow", "rewrite", "test", "unlist"
]
EvidenceKind = Literal["canary", "randomised", "observed"]
Verdict = Literal["helps", "hurts", "no-effect", "undecided"]
PolicyName = Literal["lift", "fitness"]
TokenRole = Literal["agent", "ci", "maintainer"]
"""In ascending privilege: each role has the permissions of the previous one."""
