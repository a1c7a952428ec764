"""The dialogue on Locust. CASE names a JSON file that tools.py writes."""

import itertools
import json
import os
import random
from collections import Counter
from pathlib import Path

from locust import FastHttpUser, events, task

SPEC = json.loads(Path(os.environ["CASE"]).read_bytes())
SHARES = sorted(Path(os.environ["TASKS"]).iterdir())
TASKS = [goal for share in SHARES for goal in json.loads(share.read_bytes())]
numbers = itertools.count()
checks, dialogues = Counter(), Counter()


class Diner(FastHttpUser):
    host = SPEC["url"].rpartition("/")[0]
    path = "/" + SPEC["url"].rpartition("/")[2]

    @task
    def dialogue(self):
        number = next(numbers)
        goal, session = TASKS[number % len(TASKS)], f"locust-{number}"
        text, stated = SPEC["opening"], None
        for _ in range(20):
            reply = self.client.post(self.path, json={"session": session, "text": text}).json()
            if stated:
                checks[reply["slots"].get(stated) == goal[stated]] += 1
            if reply["done"]:
                break
            stated = reply["ask"]
            text = random.choice(SPEC["templates"][stated]).format_map(goal)
        dialogues[reply["slots"] == goal] += 1


@events.quitting.add_listener
def write_totals(environment):
    totals = {
        "turns": environment.stats.total.num_requests,
        "success_rate": min(tally[True] / tally.total() for tally in (checks, dialogues)),
    }
    Path(os.environ["TOTALS"]).write_text(json.dumps(totals))
