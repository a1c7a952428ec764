"""Gives each field of a reply its type. A value is understood or refused, and never guessed at.

docs/reference/replies.md lists the spellings for users.
"""
