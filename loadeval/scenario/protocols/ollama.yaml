root: (^|/v1|/api)$
path: /api/chat
needs_model: true
model: {request: {model: $value}}
system: {request: {messages: [{role: system, content: $value}, "{history}"]}}
api_key: {headers: {Authorization: Bearer $value}}
unstreamed: {request: {stream: false}}
target:
  request: {stream: true, messages: "{history}"}
  history:
    user: {role: user, content: "{message}"}
    bot: {role: assistant, content: "{reply}"}
  stream:
    format: ndjson
    text: message.content
    cumulative: false
    reasoning: message.thinking
    end: done
    error: error
  reply:
    prompt_tokens: prompt_eval_count
    completion_tokens: eval_count
    finish_reason: done_reason
    tool_calls: message.tool_calls[*].function
