# yaml-language-server: $schema=loadeval.schema.json
# Files in the shapes that other tools and public data sets have, on the built-in bot. The cases
# are model-labelled examples. Copy the suite that fits your file; `loadeval check` shows how the
# file was read.
name: data-formats

target:
  kind: demo                  # it reads `function` from the request; your own system need not

load:
  users: 4
  think: 10ms..30ms

suites:
  - name: luis
    function: intent
    data: luis.json
    rows: utterances          # a JMESPath; it may be left out where only one list holds examples
    reject_intents: [None]
    entity_match: span
    request: {function: intent, text: "{text}"}
  - name: dialogflow
    function: intent
    data: dialogflow/*_usersays_en.json
    columns: {intent: $file}  # the part of each file's name that * stands for
    entity_match: span
    request: {function: intent, text: "{text}"}
  - name: doccano
    function: entities
    data: doccano.jsonl
    entity_match: span
    request: {function: entities, text: "{text}"}
  - name: massive
    function: intent
    data: massive.jsonl
    split: test               # found under `partition`
    entity_match: span
    request: {function: intent, text: "{text}"}
  - name: slurp
    function: intent
    data: slurp.jsonl
    columns: {id: slurp_id}
    entity_match: span
    request: {function: intent, text: "{text}"}
  - name: cluener
    function: entities
    data: cluener.jsonl
    entity_match: span
    request: {function: entities, text: "{text}"}
  - name: lcqmc
    function: similarity
    data: lcqmc.tsv
    columns: {text: 1, text2: 2, similar: 3}   # by position, since the file has no header
    request: {function: similarity, text: "{text}", text2: "{text2}"}

gates:
  - suites.lcqmc.accuracy >= 0.9
