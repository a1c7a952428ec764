# yaml-language-server: $schema=loadeval.schema.json
# An on-device engine, which loadeval starts, watches and restarts.
name: my-engine
mode: offline                 # a soak lasts 3 days

target:
  kind: process
  command: [python3, engine.py]
  ready: model loaded         # a line that it prints; without this, its first answer
  pool: 1                     # processes; each takes one turn at a time
  timeout: 5s                 # includes the wait for a free one
  request: {session: "{session}", text: "{text}"}
  reply: {intent: intent, rejected: rejected}

load:
  users: 2
  think: 10ms..30ms

suites:                       # the cases are model-labelled examples: bring your own
  - {name: commands, function: intent, data: cases.jsonl}

gates:
  - latency.p99_ms < 200
  - suites.commands.accuracy >= 0.95
