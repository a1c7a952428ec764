"""Processes and control groups on this host: finding them, and reading what they use."""
