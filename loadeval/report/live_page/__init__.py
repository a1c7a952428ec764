"""The report on a live run, served on the metrics port."""
