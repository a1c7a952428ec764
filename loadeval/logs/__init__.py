"""Makes a run from another tool's log of requests."""
