"""The classifier that decides which skills the prompt hook offers."""
