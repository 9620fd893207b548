"""`skillcull restore`."""

from skillcull.cli.options import SkillArgument


def restore_skill(name: SkillArgument) -> None:
    """Restore a retired, unlisted or blocked skill, or end its live test."""
    from skillcull.cli.workflows.enforcement import publish_and_enforce

    publish_and_enforce("restore", name)
