"""The names of the series that `loadeval watch` serves and that a watch reads unasked."""

from loadeval.core.resources import KINDS

# Each resource's series, best first. The first is the one that `loadeval watch` serves.
SERIES = {name: (kind.metric, *kind.series) for name, kind in KINDS.items() if kind.metric}
UP = "loadeval_target_up"
RESTARTS = "loadeval_target_restarts_total"
