"""`kind: http`: any service that takes a request for each turn, and answers in JSON."""
