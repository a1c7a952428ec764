"""Finds the processes that do the target's work by their connections, if no `watch` names them."""
