"""Readings of resources over time, as other tools export them."""
