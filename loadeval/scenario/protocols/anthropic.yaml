root: (^|/v1|(?<=/anthropic))$
path: /v1/messages
needs_model: true
model: {request: {model: $value}}
system: {request: {system: $value}}
api_key: {headers: {x-api-key: $value}}
unstreamed: {request: {stream: false}}
target:
  headers: {anthropic-version: "2023-06-01"}
  # The API demands a limit, and every model allows this one.
  request: {max_tokens: 4096, stream: true, messages: "{history}"}
  history:
    user: {role: user, content: "{message}"}
    bot: {role: assistant, content: "{reply}"}
  stream:
    text: delta.text || content_block.text
    cumulative: false
    whole: content[?type == 'text'].text
    reasoning: delta.thinking
    end: type == 'message_stop'
    error: type == 'error' || error
  reply:
    # The API leaves what its cache read or wrote out of input_tokens.
    prompt_tokens: >-
      (usage || message.usage).[input_tokens, cache_read_input_tokens, cache_creation_input_tokens]
    cached_tokens: (usage || message.usage).cache_read_input_tokens
    completion_tokens: (usage || message.usage).output_tokens
    finish_reason: delta.stop_reason || stop_reason
    tool_calls: >-
      content_block.type == 'tool_use' && {id: index, name: content_block.name, arguments: content_block.input}
      || delta.partial_json && {id: index, arguments: delta.partial_json}
      || content[?type == 'tool_use'].{id: id, name: name, arguments: input}
