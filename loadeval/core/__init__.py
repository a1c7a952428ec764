"""The values that every other package exchanges. Imports nothing of ours."""
