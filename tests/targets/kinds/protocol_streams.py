"""One answer in each named kind's events, written from the protocols' own documents.

Each function takes the pieces of a text, and gives the events up to the last piece and those that
end the stream. Where the protocol has them, the answer reasons first, calls `book` with ARGUMENTS,
and reports 100 prompt tokens and 10 completion tokens.
"""

import json

from tests.targets.kinds.chunks import event

ARGUMENTS = {"food": "thai", "area": "north"}
_JSON = json.dumps(ARGUMENTS)
_HALVES = _JSON[:9], _JSON[9:]


def _named(kind, **fields):
    return f"event: {kind}\n".encode() + event({"type": kind} | fields)


def _typed(kind, **fields):
    return event({"type": kind} | fields)


def anthropic(pieces, tool=False):
    def delta(index, kind, **fields):
        return _named("content_block_delta", index=index, delta={"type": kind} | fields)

    usage = {"input_tokens": 30, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 10}
    block = {"type": "tool_use", "id": "toolu_1", "name": "book", "input": {}}
    call = [
        _named("content_block_start", index=2, content_block=block),
        *(delta(2, "input_json_delta", partial_json=half) for half in _HALVES),
    ]
    return [
        _named("message_start", message={"content": [], "usage": usage | {"output_tokens": 1}}),
        delta(0, "thinking_delta", thinking="Hm."),
        _named("content_block_start", index=1, content_block={"type": "text", "text": ""}),
        *(delta(1, "text_delta", text=piece) for piece in pieces),
    ], [
        *call * tool,
        _named("message_delta", delta={"stop_reason": "end_turn"}, usage={"output_tokens": 10}),
        _named("message_stop"),
    ]


def responses(pieces, tool=False):
    item = {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "book", "arguments": ""}
    call = [
        _named("response.output_item.added", output_index=2, item=item),
        *(
            _named("response.function_call_arguments.delta", output_index=2, delta=h)
            for h in _HALVES
        ),
        _named("response.output_item.done", output_index=2, item=item | {"arguments": _JSON}),
    ]
    message = {"type": "message", "content": [{"type": "output_text", "text": "".join(pieces)}]}
    usage = {"input_tokens": 100, "output_tokens": 10}
    done = {"status": "completed", "error": None, "output": [message], "usage": usage}
    return [
        _named("response.created", response={"status": "in_progress", "output": []}),
        _named("response.reasoning_summary_text.delta", output_index=0, delta="Hm."),
        *(_named("response.output_text.delta", output_index=1, delta=piece) for piece in pieces),
    ], [*call * tool, _named("response.completed", response=done)]


def ollama(pieces, tool=False):
    def line(end=None, **fields):
        message = {"role": "assistant", "content": ""} | fields
        return json.dumps({"message": message, "done": bool(end)} | (end or {})).encode() + b"\n"

    call = line(tool_calls=[{"function": {"name": "book", "arguments": ARGUMENTS}}])
    end = {"done_reason": "stop", "prompt_eval_count": 100, "eval_count": 10}
    return [line(thinking="Hm."), *(line(content=p) for p in pieces)], [*[call] * tool, line(end)]


def a2a_event(kind, **fields):
    ids = {"id" if kind == "task" else "taskId": "t1", "contextId": "c1"}
    return event({"jsonrpc": "2.0", "id": "1", "result": {kind: ids | fields}})


def a2a_status(state, text="", kind="statusUpdate"):
    message = {"message": {"messageId": state, "parts": [{"text": text}]}} if text else {}
    return a2a_event(kind, status={"state": f"TASK_STATE_{state}"} | message)


def a2a(pieces, tool=False):
    artifacts = [{"artifactId": "a1", "parts": [{"text": piece}]} for piece in pieces]
    return [
        a2a_status("INPUT_REQUIRED", "The question of the turn before.", kind="task"),
        a2a_status("WORKING", "Looking it up."),
        *(a2a_event("artifactUpdate", artifact=a, append=at > 0) for at, a in enumerate(artifacts)),
    ], [a2a_status("COMPLETED", "Done.")]


def ag_ui(pieces, tool=False):
    call = [
        _typed("TOOL_CALL_START", toolCallId="c1", toolCallName="book"),
        *(_typed("TOOL_CALL_ARGS", toolCallId="c1", delta=half) for half in _HALVES),
    ]
    usage = [{"inputTokens": 50, "outputTokens": 5}] * 2
    return [
        _typed("RUN_STARTED", threadId="t", runId="r"),
        _typed("REASONING_MESSAGE_CONTENT", messageId="m0", delta="Hm."),
        *(_typed("TEXT_MESSAGE_CONTENT", messageId="m1", delta=piece) for piece in pieces),
    ], [*call * tool, _typed("RUN_FINISHED", threadId="t", runId="r", usage=usage)]


def vercel(pieces, tool=False):
    call = [
        _typed("tool-input-start", toolCallId="c1", toolName="book"),
        _typed("tool-input-available", toolCallId="c1", toolName="book", input=ARGUMENTS),
    ]
    return [
        _typed("start"),
        _typed("reasoning-delta", id="0", delta="Hm."),
        *(_typed("text-delta", id="1", delta=piece) for piece in pieces),
    ], [*call * tool, _typed("finish", finishReason="stop"), b"data: [DONE]\n\n"]


def langgraph(pieces, tool=False):
    def chunk(content, **fields):
        message = {"type": "AIMessageChunk", "content": content} | fields
        return b"event: messages\n" + event([message, {"langgraph_node": "bot"}])

    def values(*messages):
        return b"event: values\n" + event({"messages": [{"type": "human"}, *messages]})

    usage = {"input_tokens": 50, "output_tokens": 5}
    calls = [{"id": "c1", "name": "book", "args": ARGUMENTS}]
    return [
        values(),
        chunk("The router's choice.", usage_metadata=usage),
        *[values({"type": "ai", "content": "Wait.", "tool_calls": calls})] * tool,
        *map(chunk, pieces),
    ], [chunk("", usage_metadata=usage), values({"type": "ai", "content": "".join(pieces)})]


def dify(pieces, tool=False):
    def said(kind, **fields):
        return event({"event": kind, "conversation_id": "c1"} | fields)

    thought = said("agent_thought", id="1", tool="book", tool_input=json.dumps({"book": ARGUMENTS}))
    usage = {"prompt_tokens": 100, "completion_tokens": 10}
    return [b"event: ping\n\n", *(said("agent_message", answer=piece) for piece in pieces)], [
        *[thought] * 2 * tool,
        said("message_end", metadata={"usage": usage}),
    ]


STREAMS = {
    write.__name__.replace("_", "-"): write
    for write in (anthropic, responses, ollama, a2a, ag_ui, vercel, langgraph, dify)
}
NEED_MODEL = ("anthropic", "responses", "ollama")
