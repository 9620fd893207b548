"""Background threads that keep a library and its embeddings up to date."""
