"""Storage, lookup and deletion of episodes."""
