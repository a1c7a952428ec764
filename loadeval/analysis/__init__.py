"""Summary, gates, events and trends, from windows. No I/O."""
