"""Turns rows into labelled cases."""
