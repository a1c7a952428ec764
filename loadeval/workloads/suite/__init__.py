"""Judging one case, the tallies, and the formulas. No I/O."""
