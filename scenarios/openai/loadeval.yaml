# yaml-language-server: $schema=loadeval.schema.json
# An LLM agent behind an OpenAI-compatible API. Its tool calls are read as intent and slots.
target:
  kind: openai
  url: http://127.0.0.1:8000/v1
  model: my-model
  # api_key: ${OPENAI_API_KEY}
  request: {max_tokens: 200}            # added to every request
  system: Ask for the food, area and price range, one at a time. Then call book_table at once.
  tools:
    - name: book_table
      parameters:
        type: object
        properties: {food: {type: string}, area: {type: string}, pricerange: {type: string}}
  tool_results: {book_table: {booked: true}}
  final_tools: [book_table]             # a call to it ends the dialogue
load: {users: 4, think: 1s..3s, max_total_tokens: 1000000}   # the cap is for paid services
dialogues:
  tasks: tasks.csv                      # a row is one customer's goal, a column is a slot
  opening: ["I want to book a table"]
  templates: {food: ["I would like {food} food"], area: ["in the {area}"]}
gates: [first_token.p99_ms < 2000, dialogues.success_rate >= 0.9]
