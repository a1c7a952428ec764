"""Logins and untimed requests, round any kind of target."""
