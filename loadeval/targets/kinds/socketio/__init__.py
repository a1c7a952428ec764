"""`kind: socketio`: events over a WebSocket, framed into turns as that kind's frames are."""
