"""Finds and masks secrets. Other packages use `redactor` and `episode_fields`."""
