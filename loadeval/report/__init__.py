"""Terminal, Prometheus and the files of a run."""
