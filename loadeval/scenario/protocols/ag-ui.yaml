root: ^$
path: /
api_key: {headers: {Authorization: Bearer $value}}
system: {request: {messages: [{id: system, role: system, content: $value}, "{history}"]}}
target:
  headers: {Accept: text/event-stream}
  request:
    threadId: "{session_uuid}"
    runId: "{uuid}"
    messages: "{history}"
    state: {}
    tools: []
    context: []
    forwardedProps: {}
  # An agent that keeps the thread knows its own messages by their ids.
  capture:
    reply_id: >-
      (type == 'TEXT_MESSAGE_CONTENT' || type == 'TEXT_MESSAGE_CHUNK') && messageId
      || messages[-1].role == 'assistant' && messages[-1].id
  history:
    user: {id: "{uuid}", role: user, content: "{message}"}
    bot: {id: "{reply_id}", role: assistant, content: "{reply}"}
  stream:
    text: (type == 'TEXT_MESSAGE_CONTENT' || type == 'TEXT_MESSAGE_CHUNK') && delta
    cumulative: false
    part: messageId
    ignore_part: >-
      role && role != 'assistant' && (type == 'TEXT_MESSAGE_START' || type == 'TEXT_MESSAGE_CHUNK')
    reasoning: >-
      (type == 'REASONING_MESSAGE_CONTENT' || type == 'REASONING_MESSAGE_CHUNK'
      || type == 'THINKING_TEXT_MESSAGE_CONTENT') && delta
    whole: messages[-1].role == 'assistant' && messages[-1].content
    end: type == 'RUN_FINISHED'
    error: type == 'RUN_ERROR' || outcome.type == 'cancelled'
  reply:
    prompt_tokens: usage[*].inputTokens
    cached_tokens: usage[*].cachedInputTokens
    completion_tokens: usage[*].outputTokens
    tool_calls: >-
      (type == 'TOOL_CALL_START' || type == 'TOOL_CALL_ARGS' || type == 'TOOL_CALL_CHUNK')
      && {id: toolCallId, name: toolCallName, arguments: delta}
