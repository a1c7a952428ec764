"""The search for the most users at which every gate holds."""
