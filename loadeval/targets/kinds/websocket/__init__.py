"""`kind: websocket`: a connection for each session, and JSON frames."""
