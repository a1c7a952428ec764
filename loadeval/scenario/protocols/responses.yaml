root: (^|/v1)$
path: /v1/responses
needs_model: true
model: {request: {model: $value}}
system: {request: {instructions: $value}}
api_key: {headers: {Authorization: Bearer $value}}
unstreamed: {request: {stream: false}}
target:
  # Not every server keeps responses, so the history is sent, and no previous_response_id.
  request: {stream: true, store: false, input: "{history}"}
  history:
    user: {role: user, content: "{message}"}
    bot: {role: assistant, content: "{reply}"}
  stream:
    text: (type == 'response.output_text.delta' || type == 'response.refusal.delta') && delta
    cumulative: false
    part: output_index
    whole: >-
      (response.output || output)
      && (response.output || output)[?type == 'message'].content[].[text, refusal][]
    reasoning: >-
      (type == 'response.reasoning_text.delta' || type == 'response.reasoning_summary_text.delta')
      && delta
    end: type == 'response.completed' || type == 'response.incomplete'
    unfinished: object == 'response' && (status == 'queued' || status == 'in_progress')
    error: >-
      type == 'error' || type == 'response.failed' || error || response.error
      || (response.status || status) == 'failed' || (response.status || status) == 'cancelled'
  reply:
    rejected: >-
      (type == 'response.refusal.delta' || output[?content[?refusal]]) && `true` || `null`
    prompt_tokens: (response.usage || usage).input_tokens
    cached_tokens: (response.usage || usage).input_tokens_details.cached_tokens
    completion_tokens: (response.usage || usage).output_tokens
    reasoning_tokens: (response.usage || usage).output_tokens_details.reasoning_tokens
    finish_reason: >-
      (response || object == 'response' && @)
      | incomplete_details.reason || status == 'completed' && status || status == 'incomplete' && 'length'
    tool_calls: >-
      item.type == 'function_call' && {id: output_index, name: item.name, arguments: from_json(item.arguments)}
      || type == 'response.function_call_arguments.delta' && {id: output_index, arguments: delta}
      || output[?type == 'function_call'].{id: call_id, name: name, arguments: arguments}
