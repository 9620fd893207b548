"""One module for each command or command group. `skillcull.cli.main` registers them."""
