"""Find each client's login, provider and model in the user's files, which are only read."""
