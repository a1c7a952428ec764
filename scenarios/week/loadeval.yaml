# yaml-language-server: $schema=loadeval.schema.json
# A week like production: office hours, a spike, a nightly rest and a restart.
# Start the built-in bot with `sh restart.sh`, and then run `loadeval soak`.
# A shorter run cannot pass, since it reaches neither the spike nor the restart.
name: week

target:
  kind: http
  url: http://127.0.0.1:8000/chat
  timeout: 10s
  request: {session: "{session}", text: "{text}"}
  reply: {text: text, ask: ask, slots: slots, done: done}

load:
  users: 40                   # this is 100%
  think: 2s..6s
  profile:                    # one day, which repeats; the run's start stands for 08:00
    - {for: 1h, at: 30%}
    - {for: 1h, to: 100%}
    - {for: 3h, at: 100%, name: office}
    - {for: 10m, at: 300%, name: spike}
    - {for: 4h50m, at: 100%, name: office}
    - {for: 2h, to: 30%}
    - {for: 4h, at: 30%, name: evening}
    - {for: 8h, at: 0%, name: rest}

drills:
  # On the third day, in office hours. A drill needs load to show anything.
  - {name: restart, at: 2d7h, run: [sh, restart.sh], recover_within: 60s}

dialogues:
  tasks: tasks.csv
  opening: ["I want to book a table"]
  templates:
    food: ["I would like {food} food", "{food} please"]
    area: ["in the {area}"]
    pricerange: ["something {pricerange}"]

gates:
  - latency.p99_ms < 500
  - latency.p99_ms < 800 during spike
  - dialogues.success_rate >= 0.95
