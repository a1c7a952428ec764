"""Whole runs with a model for a judge, in virtual time."""
