root: ^(/v1|/runs/stream)?$
path: /threads/{session_uuid}/runs/stream
model: {request: {assistant_id: $value}}
api_key: {headers: {x-api-key: $value}}
target:
  request:
    assistant_id: agent
    input: {messages: [{role: user, content: "{message}"}]}
    stream_mode: [messages-tuple, values]
    if_not_exists: create
    on_disconnect: cancel
  stream:
    # An event of messages-tuple is a list, of a piece of a message and of where it comes from.
    text: >-
      [0] | (type == 'AIMessageChunk' || type == 'ai') && (content[?type == 'text'].text || content)
    cumulative: false
    reasoning: >-
      [0] | additional_kwargs.reasoning_content || content[*].thinking || content[*].reasoning
    # Every model in the graph streams, so only the last message of its state is surely the answer.
    replace: >-
      messages[-1] | (type == 'ai' || role == 'assistant') && (content[?type == 'text'].text || content)
    # The server marks no end, but it sends the state after each step.
    end: messages[-1] | type == 'ai' || role == 'assistant'
    unfinished: "[0].type"
    add_tokens: true
  reply:
    prompt_tokens: "[0].usage_metadata.input_tokens"
    cached_tokens: "[0].usage_metadata.input_token_details.cache_read"
    completion_tokens: "[0].usage_metadata.output_tokens"
    finish_reason: messages[-1].response_metadata | finish_reason || stop_reason || done_reason
    tool_calls: "messages[-1].tool_calls[*].{id: id, name: name, arguments: args}"
