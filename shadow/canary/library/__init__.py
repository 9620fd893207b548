"""Test many skills in one experiment. `shadow.statistics.library` plans and analyses its runs."""
