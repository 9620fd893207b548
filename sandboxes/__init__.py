"""Run agents on canary tasks in containers, and grade the results."""
