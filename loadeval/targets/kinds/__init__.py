"""One package for each `kind` of target. The modules beside them hold what several kinds share."""
