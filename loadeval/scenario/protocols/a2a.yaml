# The request is that of version 1.0. The paths also read the replies of version 0.3, whose events
# stand directly under `result`, and whose states have shorter names.
root: ^$
path: /
api_key: {headers: {Authorization: Bearer $value}}
unstreamed: {request: {method: SendMessage}, headers: {Accept: application/json}}
target:
  headers: {A2A-Version: "1.0", Accept: text/event-stream}
  request:
    jsonrpc: "2.0"
    id: "{uuid}"
    method: SendStreamingMessage
    params:
      message:
        messageId: "{uuid}"
        contextId: "{context_id}"
        taskId: "{task_id}"
        role: ROLE_USER
        parts: [{text: "{message}"}]
  capture:
    context_id: result | (statusUpdate || task || message || @).contextId
    # A task that has ended takes no more messages, so its id is dropped.
    task_id: >-
      result | (statusUpdate || task || @)
      | ends_in(status.state, 'required') && (taskId || id) || status && ''
  stream:
    # The message of a task that is still working reports progress, and is no answer.
    text: >-
      result | (artifactUpdate || statusUpdate || message || @)
      | append && artifact.parts[*].text || parts[*].text
      || taskId && ends_in(status.state, 'required') && status.message.parts[*].text
    replace: result | (artifactUpdate || @) | !append && artifact.parts[*].text
    part: >-
      result | (artifactUpdate || statusUpdate || message || @)
      | artifact.artifactId || (status.message || @).messageId
    cumulative: false
    whole: >-
      result | (statusUpdate || task || @) | status && (
        ends_in(status.state, 'required') && status.message.parts[*].text
        || ends_in(status.state, 'completed') && (artifacts[*].parts[].text || status.message.parts[*].text))
    end: >-
      result | (statusUpdate || task || message || @)
      | parts || ends_in(status.state, 'completed required')
    unfinished: result | ends_in((statusUpdate || task || @).status.state, 'submitted working')
    error: >-
      error || (result | ends_in((statusUpdate || task || @).status.state, 'failed canceled auth_required auth-required rejected'))
