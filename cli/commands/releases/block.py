"""`skillcull block`."""

from skillcull.cli.options import ReasonOption, SkillArgument


def block_skill(name: SkillArgument, reason: ReasonOption = "") -> None:
    """Immediately stop agents from finding or reading a skill."""
    from skillcull.cli.workflows.enforcement import publish_and_enforce

    publish_and_enforce("block", name, reason)
