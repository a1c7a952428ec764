"""An agent that reasons and calls a tool, as AG-UI at /agui and as an AI SDK stream at /vercel."""

import asyncio
import json
import os
from functools import partial

import brain
import uvicorn
from pydantic_ai import Agent
from pydantic_ai.models.function import DeltaThinkingPart, DeltaToolCall, FunctionModel
from pydantic_ai.ui.ag_ui import AGUIAdapter
from pydantic_ai.ui.vercel_ai import VercelAIAdapter
from starlette.applications import Starlette


async def model(messages, info):
    parts = [part for message in messages for part in message.parts]
    texts = ["".join(part.content) for part in parts if part.part_kind == "user-prompt"]
    slots = brain.state(texts)
    if len(slots) == 3 and parts[-1].part_kind != "tool-return":
        yield {0: DeltaToolCall(name="open_return", json_args=json.dumps(slots))}
        return
    yield {0: DeltaThinkingPart(content="Which item is it? Let me think. ")}
    await asyncio.sleep(0.02)
    for number, piece in enumerate(brain.pieces(brain.answer(texts))):
        if number == 2 and brain.must_fail(texts):
            raise RuntimeError("model overloaded")
        yield piece


agent = Agent(FunctionModel(stream_function=model))


@agent.tool_plain
def open_return(order: str, item: str, reason: str) -> str:
    return "ok"


app = Starlette()
for path, adapter in ("/agui", AGUIAdapter), ("/vercel", VercelAIAdapter):
    app.add_route(path, partial(adapter.dispatch_request, agent=agent), methods=["POST"])
uvicorn.run(app, host="127.0.0.1", port=int(os.environ["PORT"]), log_level="warning")
