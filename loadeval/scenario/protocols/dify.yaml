root: (^|/v1)$
path: /v1/chat-messages
api_key: {headers: {Authorization: Bearer $value}}
unstreamed: {request: {response_mode: blocking}}
target:
  request:
    query: "{message}"
    inputs: {}
    user: loadeval-{user}
    conversation_id: "{session}"
    response_mode: streaming
    # Naming each conversation would cost another call to the model.
    auto_generate_name: false
  stream:
    text: (event == 'message' || event == 'agent_message') && answer
    cumulative: false
    # Moderation sends this to withdraw what it has let through.
    replace: event == 'message_replace' && answer
    whole: "!event && answer"
    end: event == 'message_end'
    error: >-
      event == 'error'
      || event == 'workflow_finished' && (data.status == 'failed' || data.status == 'stopped')
  reply:
    session: conversation_id
    prompt_tokens: metadata.usage.prompt_tokens
    completion_tokens: metadata.usage.completion_tokens
    # The input is JSON that holds the arguments under the tool's name.
    tool_calls: >-
      event == 'agent_thought' && tool
      && {id: id, name: tool, arguments: from_json(tool_input).* | [0]}
