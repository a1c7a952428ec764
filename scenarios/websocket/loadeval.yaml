# yaml-language-server: $schema=loadeval.schema.json
# A bot behind a WebSocket. Each dialogue has its own connection, and each frame is JSON.
target:
  kind: websocket
  url: ws://127.0.0.1:8000/ws
  request: {session: "{session}", text: "{text}"}
  reply: {text: text, ask: ask, slots: slots, done: done}   # JMESPath; name those that it has
  # greeting: true                      # the server speaks first
  # end: "type == 'end'"                # true of a turn's last frame; by default there is only one
  # ignore: "type == 'typing'"
load: {users: 20, think: 100ms..300ms}
dialogues:
  tasks: tasks.csv                      # a row is one customer's goal, a column is a slot
  opening: ["I want to book a table"]
  templates: {food: ["I would like {food} food"], area: ["in the {area}"]}
gates: [latency.p99_ms < 500, dialogues.success_rate >= 0.9]
