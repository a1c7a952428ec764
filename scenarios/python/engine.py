"""A stand-in for your model. Load it here, at import: that is timed as the cold start."""

KEYWORDS = {"set_alarm": ("alarm", "wake"), "weather": ("rain", "weather"), "play": ("play",)}


def understand(request):
    """Takes the scenario's `request`; returns a dict, or just the text. It may be `async def`."""
    words = request["text"].lower().split()
    intent = next((name for name, keys in KEYWORDS.items() if set(keys) & set(words)), None)
    return {"intent": intent, "rejected": intent is None}
