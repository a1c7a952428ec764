"""An engine that costs next to nothing, for `kind: process` and `kind: python`."""

import json
import sys

with open("cases.jsonl") as cases:
    ANSWERS = {case.pop("text"): case for case in map(json.loads, cases)}


def understand(request):
    return ANSWERS[request["text"]]


if __name__ == "__main__":
    print("ready", flush=True)
    for line in sys.stdin:
        print(json.dumps(understand(json.loads(line))), flush=True)
