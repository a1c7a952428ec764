"""The search for the most users, or the highest arrival rate, at which every gate holds."""
