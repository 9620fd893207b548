"""The skill lifecycle during full-mode training."""

from skillcull.trainer.data.examples import SkillCard, SlateExample
from skillcull.trainer.full_mode.evolution import EvolvingLibrary
from skillcull.trainer.skillgate.credit import RolloutTrajectory
from skillcull.trainer.skillgate.token_roles import EXECUTION


def build_trajectory(read, reward):
    return RolloutTrajectory([0, EXECUTION], [read], "oracle", reward)


def test_cycle_retires_and_rewrites_skills():
    library = EvolvingLibrary({name: SkillCard(name, "") for name in ("bad", "middling", "oracle")})
    library.record_rewards(
        [
            build_trajectory("bad", 0),
            build_trajectory("middling", 0),
            build_trajectory("middling", 1),
        ]
        * 50
    )
    library.run_cycle(10, rewrite=lambda card: card._replace(description="Better."))
    example = SlateExample(
        task="t", oracle="oracle", provenance="person", slate=[*library.cards][:3], misleading=[]
    )
    assert library.revise_example(example).slate == ["middling", "oracle", "middling-rev-10"]
