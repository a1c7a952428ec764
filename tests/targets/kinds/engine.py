"""An engine that does as each text tells it, as a process or as a function."""

import asyncio
import json
import os
import subprocess
import sys
import time

heard = []


def answer(request):
    text = request["text"]
    heard.append(text)
    order, _, rest = text.partition(" ")
    reply = {"text": text, "slots": {"pid": os.getpid(), "heard": heard}}
    if order == "sleep":
        time.sleep(float(rest))
    elif order == "print":
        os.write(1, rest.encode() + b"\n")
    elif order == "crash":
        print("filler\n" * 50_000 + "\x1b[31mout of cheese\x1b[0m", file=sys.stderr, flush=True)
        os._exit(3)
    elif order == "raise":
        raise KeyError(rest)
    elif order == "big":
        reply["text"] = "x" * int(rest)
    elif order == "reply":
        reply = json.loads(rest)
    elif order == "spawn":
        sleeper = [sys.executable, "-S", "-c", "import time; time.sleep(60)"]
        reply["results"] = [subprocess.Popen(sleeper, start_new_session=own).pid for own in (0, 1)]
    return reply


async def answer_later(request):
    await asyncio.sleep(0)
    return f"{request['text']} on loop {id(asyncio.get_running_loop())}"


if __name__ == "__main__":
    exec(os.environ.get("FIRST", ""))
    for line in sys.stdin:
        print(json.dumps(answer(json.loads(line))))
