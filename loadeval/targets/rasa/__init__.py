"""`kind: rasa`."""
