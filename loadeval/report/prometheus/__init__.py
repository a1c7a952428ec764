"""The metrics that a live run serves."""
