"""`skillcull demo`."""


def run_demo() -> None:
    """Run the full workflow on a bundled example, in a temporary home."""
    from skillcull.cli.demo.scenario import run_scenario

    run_scenario()
