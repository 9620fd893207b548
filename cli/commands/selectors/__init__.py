"""Commands that train a ranker or a selector."""
