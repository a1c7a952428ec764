"""Crashes, hangs, errors, wrong answers and slowdowns."""
