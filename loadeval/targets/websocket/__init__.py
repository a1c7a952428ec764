"""`kind: websocket`."""
