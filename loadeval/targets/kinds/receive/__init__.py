"""`target.receive`: an HTTP request whose reply comes by a callback, a poll or a stream."""
