# The UI message stream of the AI SDK, from version 5.
root: ^$
path: /api/chat
api_key: {headers: {Authorization: Bearer $value}}
system:
  request: {messages: [{id: system, role: system, parts: [{type: text, text: $value}]}, "{history}"]}
target:
  request: {id: "{session_uuid}", trigger: submit-message, messages: "{history}"}
  history:
    user: {id: "{uuid}", role: user, parts: [{type: text, text: "{message}"}]}
    bot: {id: "{uuid}", role: assistant, parts: [{type: text, text: "{reply}"}]}
  stream:
    text: type == 'text-delta' && delta
    cumulative: false
    part: id
    reasoning: type == 'reasoning-delta' && delta
    # A route that writes its own parts may send no finish.
    end: type == 'finish' || data == '[DONE]'
    error: type == 'error' || type == 'abort'
  reply:
    finish_reason: finishReason
    tool_calls: "toolName && {id: toolCallId, name: toolName, arguments: input}"
