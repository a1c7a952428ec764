# yaml-language-server: $schema=loadeval.schema.json
# Simulated customers book a restaurant with the built-in bot.
name: booking-en

target:
  kind: demo
  # Break it, and see what the verdict says. `loadeval demo --help` lists the switches.
  # options: {leak-memory: "2", after: 10s}
  #
  # To test your own bot, replace `kind: demo` with this (`loadeval init http` has more):
  # kind: http
  # url: http://127.0.0.1:8000/chat

load:
  users: 20
  think: 50ms..150ms          # the pause before each message; people take seconds

dialogues:
  tasks: tasks.csv            # a row is one customer's goal, a column is a slot
  opening: ["hello", "I want to book a table"]
  templates:                  # the ways to word each slot's value
    food: ["I would like {food} food", "{food} please", "do you have a {food} place?"]
    area: ["in the {area}", "the {area} of town"]
    pricerange: ["something {pricerange}", "a {pricerange} one"]
  dont_care: ["I don't mind"] # said when the task's cell is empty
  user_types:
    guided: 2                 # answers what is asked
    checking: 1               # repeats what the bot got wrong
    random: 1                 # states its wishes in any order

gates:                        # any number in summary.json, by its path
  - latency.p99_ms < 500
  - turns.error_rate <= 0.001
  - dialogues.success_rate >= 0.95
