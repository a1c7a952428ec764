"""HTTP for every kind that speaks it. `agent.Agent` is the way in."""
