"""Reads a log of production conversations, for `replay`."""
