"""Whether a series is stable or growing."""
