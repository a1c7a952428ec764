"""Turns a file of any tabular format into rows."""
