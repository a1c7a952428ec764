"""A whole run: its workers, segments and record."""
