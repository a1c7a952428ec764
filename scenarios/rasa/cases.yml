version: "3.1"
nlu:
  - intent: greet
    examples: |
      - hello again
      - hi there
      - good morning to you
  - intent: goodbye
    examples: |
      - bye bye
      - see you soon
      - goodbye for now
  - intent: book_table
    examples: |
      - please book me a table
      - I need to find a restaurant
      - can you book a table for me
  - intent: inform
    examples: |
      - I would like [french](food) food
      - [thai](food) food please
      - something [indian](food)
      - somewhere in the [west](area)
      - in the [centre](area) of town
      - the [cheap](pricerange) price range
