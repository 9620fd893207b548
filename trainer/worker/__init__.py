"""The subprocess that loads the model and runs a training stage."""
