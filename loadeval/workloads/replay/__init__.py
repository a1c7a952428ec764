"""Conversations from a production log."""
