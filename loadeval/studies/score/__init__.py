"""Judges saved results against a scenario's labels."""
