"""A language model as the judge of a suite or of dialogues.

docs/reference/judge.md describes it.
"""
