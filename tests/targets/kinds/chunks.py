"""Writes server-sent events, and the chunks of a chat completion."""

import json


def event(document):
    return f"data: {json.dumps(document, ensure_ascii=False)}\n\n".encode()


def chunk(finish=None, **delta):
    return event({"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})


def usage(prompt, completion, **more):
    counts = {"prompt_tokens": prompt, "completion_tokens": completion}
    return event({"choices": [], "usage": counts | more})
