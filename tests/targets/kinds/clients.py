"""An async function and client classes that do as each text tells them."""

import asyncio
import os
import time

closed = []
print("loaded")


async def wait(request):
    order, _, seconds = request["text"].partition(" ")
    if order == "sleep":
        await asyncio.sleep(float(seconds))
    elif order == "block":
        time.sleep(float(seconds))
    elif order == "crash":
        os._exit(3)
    elif order == "raise":
        raise KeyError("text")
    return request["text"]


class Client:
    async def open(self, session):
        if session == "unopened":
            raise OSError("no way in")
        self.heard = [session]

    async def send(self, request):
        self.heard.append(request["text"])
        try:
            return {"text": await wait(request), "slots": {"own": self.heard, "closed": closed}}
        except asyncio.CancelledError:
            self.heard.append("cancelled")
            raise

    async def close(self):
        closed.extend(self.heard)


class Plain:
    def open(self):
        self.is_open = True

    def send(self, request):
        time.sleep(float(request["text"].split()[1]))
        return self.is_open and request["text"]
