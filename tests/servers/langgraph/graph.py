"""A graph for `langgraph dev`. Its router streams tokens too, which are no part of the answer."""

import brain
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langgraph.graph import START, MessagesState, StateGraph


class State(MessagesState):
    slots: dict


async def write(text):
    return await GenericFakeChatModel(messages=iter([text])).ainvoke("prompt")


async def router(state):
    await write("Which item is it? That decides the route.")


async def bot(state):
    texts = [message.content for message in state["messages"] if message.type == "human"]
    message = await write(brain.answer(texts))
    if brain.must_fail(texts):
        raise RuntimeError("model overloaded")
    return {"messages": [message], "slots": brain.state(texts)}


graph = StateGraph(State).add_sequence([router, bot]).add_edge(START, "router").compile()
