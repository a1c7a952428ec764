"""A stand-in for your engine, in any language: a line of JSON in, a line of JSON out."""

import json
import sys

KEYWORDS = {"set_alarm": ("alarm", "wake"), "weather": ("rain", "weather"), "play": ("play",)}

print("model loaded", flush=True)  # log lines are passed over
for line in sys.stdin:
    words = json.loads(line)["text"].lower().split()
    intent = next((name for name, keys in KEYWORDS.items() if set(keys) & set(words)), None)
    print(json.dumps({"intent": intent, "rejected": intent is None}), flush=True)
