"""Reads the gauges and the restarts of one server from its successive pages of numbers."""
