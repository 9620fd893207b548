"""`skillcull token`. These commands need direct access to the team server's ledger."""

from typing import Annotated

import typer

from skillcull.cli.rendering.console import print_stderr, print_stdout
from skillcull.core.config.home import Home
from skillcull.core.models.enums import TokenRole

app = typer.Typer(help="Issue and revoke a team server's tokens.", no_args_is_help=True)

OwnerArgument = Annotated[str, typer.Argument(help="The token's owner.")]


@app.command("new")
def issue_token(
    name: OwnerArgument,
    role: Annotated[TokenRole, typer.Option(help="The token's role.")] = "agent",
) -> None:
    """Print a new token. Only its hash is stored."""
    from skillcull.core.ledger import tokens
    from skillcull.core.ledger.database import Ledger

    with Ledger(Home.locate()) as ledger, ledger.begin_write() as db:
        token = tokens.issue_token(db, tokens.TokenOwner(name, role))
    print_stderr(f"This is the token of {name} ({role}). It is shown only once.")
    print_stdout(token)


@app.command("list")
def list_tokens() -> None:
    """List each token's owner and role."""
    from skillcull.core.ledger import tokens
    from skillcull.core.ledger.database import Ledger

    with Ledger(Home.locate()) as ledger, ledger.begin_read() as db:
        owners = sorted(tokens.load_token_owners(db).values())
    print_stdout("\n".join(f"{name} ({role})" for name, role in owners) or "There are no tokens.")


@app.command("revoke")
def revoke_token(name: OwnerArgument) -> None:
    """Revoke a token, immediately and on every replica."""
    from skillcull.core.ledger import tokens
    from skillcull.core.ledger.database import Ledger

    with Ledger(Home.locate()) as ledger, ledger.begin_write() as db:
        tokens.revoke_token(db, name)
    print_stdout(f"Revoked the token of {name}.")
