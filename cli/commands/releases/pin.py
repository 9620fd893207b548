"""`skillcull pin`."""

from skillcull.cli.options import SkillArgument, UnpinFlag


def pin_skill(name: SkillArgument, remove: UnpinFlag = False) -> None:
    """Exempt a skill from withholding and from proposals."""
    from skillcull.cli.workflows.enforcement import publish_and_enforce

    publish_and_enforce("unpin" if remove else "pin", name)
