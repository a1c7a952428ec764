"""Times when users were failed, or kept waiting together, far beyond the run's own habit."""
