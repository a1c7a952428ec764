"""Talks to the system under test. Other packages see only `base.Target` and `base.Channel`.

A turn passes through three layers, and each imports only from those before it:

    transport/   moves bytes: HTTP, WebSocket, a child process's pipes
    framing/     cuts bytes into documents, and says when the turn is over
    kinds/       each kind's dialect: builds requests, and maps documents to a `Reply`

`auth/` wraps any kind in logins and other untimed requests.
"""
