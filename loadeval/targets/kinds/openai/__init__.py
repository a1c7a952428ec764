"""`kind: openai`."""
