"""`loadeval init --curl`: a scenario from a request that was copied out of a browser."""
