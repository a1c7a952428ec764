"""One worker: pacing, the users and their windows. It runs in a process of its own."""
