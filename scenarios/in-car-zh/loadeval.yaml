# yaml-language-server: $schema=loadeval.schema.json
# An in-car voice engine, tested offline in Chinese: navigation dialogues and one-turn commands.
name: in-car-zh
mode: offline                 # a soak lasts 3 days

target:
  kind: process
  command: [python3, -X, utf8, engine.py]
  ready: 引擎就绪
  timeout: 5s

load:
  users: 4                    # one for each seat
  think: 20ms..60ms

dialogues:
  tasks: tasks.csv
  opening: ["打开导航", "我要导航"]
  templates:
    目的地: ["去{目的地}", "带我去{目的地}", "{目的地}"]
    路线: ["{路线}", "帮我选{路线}的"]
  user_types: {guided: 2, checking: 1, random: 1}

suites:                       # the cases are model-labelled examples: bring your own
  - {name: 车控, function: intent, data: cases.jsonl}

gates:
  - latency.p99_ms < 200
  - dialogues.success_rate >= 0.95
  - suites.车控.accuracy >= 0.85
