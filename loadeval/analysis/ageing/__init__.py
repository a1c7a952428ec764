"""Whether a soak got slower, less right or less reliable as it went on."""
