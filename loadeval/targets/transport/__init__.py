"""Moves bytes to and from a target. The ways in are `http`, `websocket` and `child_process`."""
