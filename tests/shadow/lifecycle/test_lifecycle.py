import time
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp_clients import connect_client
from testutils import simulate_episodes, write_file, write_jsonl, write_skill

from skillcull.core.config.settings import LifecycleSettings
from skillcull.core.releases.release import SkillStatus
from skillcull.plugin.common.caller import CONVERSATION_KEY
from skillcull.shadow.lifecycle.planner import plan_transitions
from skillcull.shadow.lifecycle.transitions import AssessedSkill
from skillcull.shadow.statistics.assessment import SkillAssessment
from skillcull.shadow.statistics.verdict import LiftEstimate

FITNESS_SETTINGS = LifecycleSettings(policy="fitness")


def build_skill(
    name="s", state="active", fitness=0.5, uses=0, lift=None, task_type=None, shown=0, **fields
):
    assessment = SkillAssessment(
        fitness=fitness, recent_fitness=fitness, verified_success=fitness, uses=uses, reads=uses,
        outcomes={"verified": uses}, task_type=task_type, shown=shown,
    )  # fmt: skip
    if lift is not None:
        assessment.lift = assessment.test_lift = LiftEstimate(
            estimate=lift, low=lift - 0.04, high=lift + 0.04, evidence="randomised", error=0.01,
            offered=99, withheld=99, success_offered=0.5, success_withheld=0.5, uneven_loss=False,
        )  # fmt: skip
        assessment.verdict = assessment.lift.verdict
    return AssessedSkill(SkillStatus(name, state=state), assessment, **fields)


def plan_actions(skills, settings, **options):
    return {
        transition.status.name: transition.action
        for transition in plan_transitions(skills, settings, **options)
    }


@pytest.mark.parametrize(
    ("skill", "expected"),
    [
        (build_skill(state="trial", fitness=0.4, uses=10), "promote"),
        (build_skill(state="trial", fitness=0.9, uses=9), None),
        (build_skill(state="stable", fitness=0.59, uses=99), "demote"),
        (build_skill(fitness=0.2, uses=49), None),
        (build_skill(fitness=0.2, uses=50), "retire"),
        (
            replace(
                build_skill(fitness=0.2, uses=20),
                status=SkillStatus("s", state="trial", parent="v"),
            ),
            "retire",
        ),
        (build_skill(fitness=0.7, uses=30), "stabilise"),
        (build_skill(fitness=0.5, uses=10), "rewrite"),
        (build_skill(state="retired", fitness=0.9, uses=99), None),
        (build_skill(state="retired", edited=True), "promote"),
    ],
)
def test_fitness_policy(skill, expected):
    assert plan_actions([skill], FITNESS_SETTINGS).get("s") == expected


@pytest.mark.parametrize(
    ("skill", "expected"),
    [
        (build_skill(state="trial", lift=0.2), "promote"),
        (build_skill(lift=0.2), "stabilise"),
        (build_skill(state="stable", edited=True), "demote"),
        (build_skill(state="stable", lift=-0.2), "retire"),
        (build_skill(fitness=0, uses=999), "test"),
        (build_skill(shown=999), None),
        (build_skill(state="retired", lift=0.2), "promote"),
        (build_skill(state="retired", edited=True), "test"),
    ],
)
def test_lift_policy(skill, expected):
    assert plan_actions([skill], LifecycleSettings()).get("s") == expected


def test_three_lowest_skills_retire_in_one_cycle():
    skills = [build_skill(str(n), fitness=n / 100, uses=50) for n in range(9, 0, -1)]
    assert plan_actions(skills, FITNESS_SETTINGS) == dict.fromkeys("123", "retire")


def test_pre_retirement_removes_weak_seed_skills():
    skills = [
        build_skill("weak", fitness=0.25, uses=4),
        build_skill("new", fitness=0, uses=2),
        build_skill("ok", uses=4),
    ]
    assert plan_actions(skills, FITNESS_SETTINGS, pre_retire=True) == {"weak": "retire"}


def test_max_skills_evicts_an_unused_skill_of_the_largest_task_type():
    skills = [
        build_skill("rare", task_type="legal", shown=99),
        build_skill("ignored", task_type="web", shown=99),
        build_skill("never-shown", task_type="web"),
        build_skill("proven", "stable", task_type="web", lift=0.2),
    ]
    assert plan_actions(skills, LifecycleSettings(max_skills=3)) == {"ignored": "retire"}


skill_strategy = st.builds(
    build_skill,
    state=st.sampled_from(["trial", "active", "stable", "retired"]),
    fitness=st.floats(0, 1),
    uses=st.integers(0, 60),
    lift=st.sampled_from([None, -0.2, 0, 0.03, 0.2]),
    edited=st.booleans(),
)


@given(
    st.lists(st.tuples(skill_strategy, st.booleans(), st.booleans()), max_size=12),
    st.sampled_from(["lift", "fitness"]),
    st.none() | st.integers(1, 5),
)
def test_every_transition_is_allowed_and_within_the_limits(examples, policy, max_skills):
    skills = [
        replace(skill, status=replace(skill.status, name=str(n), pinned=pinned, blocked=blocked))
        for n, (skill, pinned, blocked) in enumerate(examples)
    ]
    transitions = plan_transitions(skills, LifecycleSettings(policy=policy, max_skills=max_skills))
    assert len({transition.status.name for transition in transitions}) == len(transitions)
    assert not [
        transition
        for transition in transitions
        if transition.status.pinned or transition.status.blocked
    ]
    retired = [
        transition
        for transition in transitions
        if transition.compute_next_status(0).state == "retired"
    ]
    if not max_skills:
        assert len(retired) <= 3
        assert policy == "fitness" or all(
            skills[int(m.status.name)].assessment.lift for m in retired
        )


@pytest.fixture
def import_episodes(cli, skills, tmp_path):
    write_skill(skills, "s", "Sorts mail.", header="owner: the mail team\n")

    def run_import(*arguments, **fields):
        episodes = simulate_episodes("s", *arguments, seed=arguments, time=time.time(), **fields)
        cli("import", write_jsonl(tmp_path / "log.jsonl", episodes))

    return run_import


def test_apply_without_ids_skips_tests_and_prints_their_command(
    cli, import_episodes, reported, skills, tmp_path
):
    import_episodes(20, 1, 1, p=1)
    write_skill(skills, "bad")
    cli(
        "import",
        write_jsonl(tmp_path / "bad.jsonl", simulate_episodes("bad", 200, 0.2, 0.8)),
    )
    _, proposal = cli("report", "--json").json["proposals"]
    command = f"skillcull apply {proposal['id']}"
    assert command in " ".join(cli("report").out.split())
    assert f"`{command}`" in cli("report", "--markdown").out
    assert command in cli("apply", "--yes").err
    assert (reported("s")["p"], reported("bad")["state"]) == (None, "retired")


def test_auto_apply_starts_tests(cli, import_episodes, reported, home):
    import_episodes(20, 1, 1, p=1)
    cli("cycle")
    assert reported("s")["p"] is None
    write_file(home.settings, '[lifecycle]\nauto_apply = ["test"]')
    cli("cycle")
    assert reported("s")["p"] == 0.5


def test_model_change_reopens_a_finished_test(cli, import_episodes, reported):
    import_episodes(20, 0.7, 0.7, p=1, model="old")
    cli("apply", "p1", "--yes")
    import_episodes(300, 0.9, 0.4, model="old")
    cli("apply", "--yes")
    assert (reported("s")["state"], reported("s")["p"]) == ("stable", None)

    import_episodes(30, 0.9, 0.9, p=1, model="new")
    (proposal,) = cli("report", "--json").json["proposals"]
    assert (proposal["action"], reported("s")["verdict"]) == ("test", "undecided")
    assert "The model has changed" in proposal["reasons"][0]
    cli("apply", proposal["id"], "--yes")
    cli("restore", "s")
    assert cli("report", "--json").json["proposals"] == []


def test_live_test_shifts_toward_the_better_arm_and_ends(cli, import_episodes, reported):
    import_episodes(20, 0.7, 0.7, p=1)
    cli("apply", "p1", "--yes")
    assert reported("s")["p"] == 0.5
    import_episodes(40, 0.8, 0.5)
    assert reported("s")["p"] > 0.5
    import_episodes(400, 0.8, 0.5)
    assert (reported("s")["p"], reported("s")["state"]) == (None, "active")
    cli("apply", "--yes")
    assert reported("s")["state"] == "stable"

    import_episodes(60, 0.2, 0.2, p=1)
    (proposal,) = cli("report", "--json").json["proposals"]
    assert (proposal["action"], proposal["owner"]) == ("test", "the mail team")
    assert "fell from" in proposal["reasons"][0]
    cli("apply", proposal["id"], "--yes")
    import_episodes(300, 0.2, 0.5)
    assert (reported("s")["p"], reported("s")["verdict"]) == (0.1, "hurts")
    cli("rollback")
    assert (reported("s")["p"], reported("s")["state"]) == (None, "stable")


def test_only_configured_actions_are_applied_automatically(cli, import_episodes, home, reported):
    import_episodes(300, 0.2, 0.7)
    for auto_apply, state in (("[]", "active"), ('["test"]', "active"), ('["retire"]', "retired")):
        write_file(home.settings, f'[lifecycle]\nauto_apply = {auto_apply}\n[owners]\n"*" = "ops"')
        cli("cycle")
        assert (reported("s")["state"], reported("s")["owner"]) == (state, "ops")
    assert "by auto_apply" in cli("history").out


@pytest.mark.anyio
async def test_holdout_excludes_pinned_skills(cli, import_episodes, skills, home):
    write_skill(skills, "kept", "Sorts mail too.")
    cli("pin", "kept")
    write_file(home.settings, "[lifecycle]\nholdout = 0.25")
    cli("cycle")
    async with connect_client() as agent:
        for index in range(30):
            await agent.find_skills("mail", meta={CONVERSATION_KEY: str(index)})
    offers = [offer for episode in cli("export", "episodes").lines for offer in episode["offers"]]
    distinct_offers = {(offer["skill"], offer["p"], offer["offered"]) for offer in offers}
    assert distinct_offers == {("kept", None, True), ("s", 0.75, True), ("s", 0.75, False)}


def test_stale_retirement_is_exported_as_delayed_obsolescence(cli, import_episodes):
    import_episodes(1500, 0.8, 0.5)
    import_episodes(600, 0.25, 0.5)
    cli("apply", "--yes")
    (retirement,) = cli("export", "retirements").lines
    assert (retirement["from_state"], retirement["delayed_obsolescence"]) == ("active", True)
