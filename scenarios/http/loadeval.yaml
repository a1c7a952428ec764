# yaml-language-server: $schema=loadeval.schema.json
# A bot behind HTTP. As it stands, this fits the one that `loadeval demo` serves.
# After each change, `loadeval check` shows a request, the raw reply and what was read from it.
name: my-bot

target:
  kind: http
  url: http://127.0.0.1:8000/chat
  # headers: {Authorization: "Bearer ${BOT_TOKEN}"}   # from the environment; masked in all output
  timeout: 10s
  request: {session: "{session}", text: "{text}"}     # any JSON
  reply:                      # JMESPath into the reply; name only those that your bot has
    text: text
    ask: ask                  # the slot, or slots, being asked for
    slots: slots              # {slot: value} understood so far
    done: done

load:
  users: 20
  think: 100ms..300ms         # the pause before each message

dialogues:
  tasks: tasks.csv            # a row is one customer's goal, a column is a slot
  opening: ["I want to book a table"]
  templates:
    food: ["I would like {food} food", "{food} please"]
    area: ["in the {area}"]
    pricerange: ["something {pricerange}"]
  user_types: {guided: 2, checking: 1, random: 1}

# A bot on this machine is watched by its port. For one elsewhere, name its Prometheus endpoint:
# watch:
#   - {name: bot, url: "http://bot.example.com:9100/metrics"}

gates:
  - latency.p99_ms < 500
  - dialogues.success_rate >= 0.95
