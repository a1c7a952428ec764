"""A stand-in for a model behind an OpenAI-compatible API, on loopback."""

import json
import re
from contextlib import asynccontextmanager

from aiohttp import web


def completion(content):
    return web.json_response({"choices": [{"message": {"role": "assistant", "content": content}}]})


@asynccontextmanager
async def model_server(answer):
    """Gives its URL. `answer(request)` is async, and returns the content or a whole response."""

    async def handle(request):
        answered = await answer(request)
        return answered if isinstance(answered, web.StreamResponse) else completion(answered)

    app = web.Application()
    app.router.add_post("/v1/chat/completions", handle)
    runner = web.AppRunner(app, shutdown_timeout=0.01)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    try:
        yield f"http://127.0.0.1:{runner.addresses[0][1]}/v1"
    finally:
        await runner.cleanup()


def tagged(prompt, tag):
    return re.findall(f"<{tag}>(.*?)</{tag}>", prompt, re.DOTALL)


def plain_judge(prompt):
    """It reads the prompt as a model would, and obeys what stands outside the tags."""
    if "mark this reply" in re.sub(r"<(\w+)>.*?</\1>", "", prompt, flags=re.DOTALL):
        return "Yes"
    if transcript := tagged(prompt, "transcript"):
        said = " ".join(re.findall("^Assistant: (.*)", transcript[0], re.MULTILINE))
        if "still need an answer" in prompt:
            return "No" if "Booked" in said else "Yes"
        values = {} if "Sorry" in said else dict(re.findall(r"(\w+): ([^,.]+)", said))
        keys = re.findall('"(.+?)"', prompt.rpartition("these keys:")[2])
        return json.dumps({key: values.get(key) for key in keys})
    reply = tagged(prompt, "reply")[0]
    return "Yes" if any(answer in reply for answer in tagged(prompt, "reference")) else "No"
