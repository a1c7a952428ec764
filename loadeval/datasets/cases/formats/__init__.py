"""The formats of public data sets that are no tables."""
