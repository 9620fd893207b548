"""Tokenization and text matching, without numpy."""
