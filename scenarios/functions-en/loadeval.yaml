# yaml-language-server: $schema=loadeval.schema.json
# The twelve functions of GB/T 41813.2, in English, on the built-in bot. The cases are
# model-labelled examples of each form: they do not qualify as the standard's test data.
name: functions-en

target:
  kind: demo                  # it reads `function` from the request; your own system need not

load:
  users: 10
  think: 10ms..30ms

synonyms:                     # values that count as equal, and the swaps of `perturb: [synonym]`
  weather: [forecast]
  transfer: [move]
  wake me: [get me up]

suites:
  - name: intent
    function: intent
    data: intent.jsonl
    request: {function: intent, text: "{text}"}
    perturb: [typo, add, drop, synonym]   # reports the accuracy that each costs
  - name: entities
    function: entities
    data: entities.jsonl
    request: {function: entities, text: "{text}"}
    entity_match: span        # offsets must agree, not only values
  - name: sensitive
    function: sensitive
    data: sensitive.jsonl
    request: {function: sensitive, texts: "{texts}"}
    batch: 4                  # texts in each request
  - name: rejection
    function: rejection
    data: rejection.jsonl
    request: {function: rejection, text: "{text}"}
  - name: retrieval
    function: retrieval
    data: retrieval.jsonl
    request: {function: retrieval, text: "{text}"}
    cutoff: 10
  - name: similarity
    function: similarity
    data: similarity.jsonl
    request: {function: similarity, text: "{text}", text2: "{text2}"}
  - name: editing
    function: editing
    data: editing.jsonl
    request: {function: editing, session: "{session}", text: "{text}"}
  - name: correction
    function: correction
    data: correction.jsonl
    request: {function: correction, session: "{session}", text: "{text}"}
  - name: generation
    function: generation
    data: generation.jsonl
    request: {function: generation, text: "{text}"}
  - name: reasoning
    function: reasoning
    data: reasoning.jsonl
    request: {function: reasoning, text: "{text}"}
  - name: guidance
    function: guidance
    data: guidance.jsonl
    request: {function: guidance, session: "{session}", text: "{text}"}
  - name: multi_turn
    function: multi_turn
    data: multi_turn.jsonl
    request: {function: multi_turn, session: "{session}", text: "{text}"}

gates:                        # each function's required figures must also reach 0.5
  - latency.p99_ms < 500
  - suites.intent.f1 >= 0.9
  - suites.entities.entities.f1 >= 0.9
  - suites.retrieval.ndcg >= 0.8
  - suites.similarity.accuracy >= 0.9
  - suites.generation.accuracy >= 0.9
  - suites.guidance.accuracy >= 0.9
