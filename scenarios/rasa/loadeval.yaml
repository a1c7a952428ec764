# yaml-language-server: $schema=loadeval.schema.json
# A Rasa 3 assistant. As it stands, this fits the one in bot/:
#   cd bot && rasa train && rasa run --enable-api -i 127.0.0.1 --connector rest
target:
  kind: rasa
  url: http://127.0.0.1:5005
  # token: ${RASA_TOKEN}                # for a server started with --auth-token
load: {users: 10, think: 100ms..300ms}
dialogues:
  tasks: tasks.csv                      # a row is one customer's goal, a column is a slot
  opening: ["I want to book a table"]
  templates: {food: ["I would like {food} food"], area: ["in the {area}"]}
  user_types: {guided: 2, checking: 1, random: 1}
suites:                                 # sent to /model/parse; these cases are model-labelled
  - {name: intents, function: intent, data: cases.yml}
  - {name: entities, function: entities, data: cases.yml}
gates: [latency.p99_ms < 500, dialogues.success_rate >= 0.9]
