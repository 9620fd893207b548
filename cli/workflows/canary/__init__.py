"""The steps from a command line to a canary's result, which `canary` and `forge` share."""
