"""`skillcull episodes`."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from skillcull.cli import options
from skillcull.cli.rendering.console import print_stdout
from skillcull.core.errors import InvalidInputError
from skillcull.core.utils.text import format_count

if TYPE_CHECKING:
    from skillcull.core.ledger.queries.episode_search import EpisodePage


def show_episodes(
    episode_id: Annotated[
        str | None, typer.Argument(metavar="[EPISODE]", help="An id, or a unique prefix of one.")
    ] = None,
    skill_name: Annotated[
        str | None,
        typer.Option("--skill", metavar="SKILL", help="Only those that read this skill."),
    ] = None,
    outcome: Annotated[
        Literal["passed", "failed", "missing"] | None,
        typer.Option(help="By effective outcome. A reward below 0.5 has failed."),
    ] = None,
    since: options.SinceOption = None,
    model: options.ModelFilterOption = None,
    project: options.ProjectFilterOption = None,
    canary: Annotated[
        str | None, typer.Option(metavar="ID", help="List this canary's runs instead.")
    ] = None,
    limit: Annotated[
        int, typer.Option("--limit", "-n", min=1, max=10_000, help="The most episodes to list.")
    ] = 20,
    as_json: options.JsonFlag = False,
) -> None:
    """List the logged episodes, newest first, or show one."""
    from skillcull.cli.rendering.episodes import format_episode
    from skillcull.cli.workflows.history import update_history
    from skillcull.core.ledger.episodes.storage import has_episodes
    from skillcull.core.ledger.queries import episode_search
    from skillcull.core.ledger.queries.episode_columns import build_episode_condition
    from skillcull.core.models.episode_file import serialize_episode
    from skillcull.core.operations.workspace import open_workspace
    from skillcull.shadow.operations.report_scope import parse_scope

    if episode_id is not None and any((skill_name, outcome, since, model, project, canary)):
        raise InvalidInputError("Pass either an episode's id or filters.")
    scope = parse_scope(since, model, project)
    with open_workspace() as workspace:
        update_history(workspace, may_prompt=not as_json)
        with workspace.ledger.begin_read() as db:
            if episode_id is not None:
                episode = episode_search.find_episode(db, episode_id)
                lines = [serialize_episode(episode)] if as_json else format_episode(episode)
                print_stdout("\n".join(lines))
                return
            conditions = [build_episode_condition(scope)]
            if skill_name is not None:
                skill = workspace.library.get(skill_name)
                if not skill and not episode_search.is_skill_logged(db, skill_name):
                    skill = workspace.get_skill(skill_name)  # raises, with similar names
                name = skill.name if skill else skill_name
                conditions.append(episode_search.build_read_condition(name))
            page = episode_search.search_episodes(
                db, *conditions, limit=limit, outcome=outcome, canary_prefix=canary
            )
            has_history = has_episodes(db)
    if as_json:
        print_stdout("[" + ",\n".join(map(serialize_episode, page.episodes)) + "]")
    else:
        _print_page(page, has_history)


def _print_page(page: "EpisodePage", has_history: bool) -> None:
    from skillcull.cli.rendering.episodes import format_episode_summaries
    from skillcull.cli.rendering.layout import NO_HISTORY_HINT, wrap_text

    if not page.episodes:
        lines = wrap_text("No episode matches." if has_history else NO_HISTORY_HINT)
    else:
        count = format_count(page.match_count, "episode")
        if len(page.episodes) < page.match_count:
            count = f"The latest {len(page.episodes):,} of {count} (see --limit)"
        footer = wrap_text(f"{count}. `skillcull episodes ID` shows one.")
        lines = [*format_episode_summaries(page.episodes), "", *footer]
    print_stdout("\n".join(lines))
