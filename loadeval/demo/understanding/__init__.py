"""The built-in bot's answers to the twelve functions."""
