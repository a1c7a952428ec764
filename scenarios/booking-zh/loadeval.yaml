# yaml-language-server: $schema=loadeval.schema.json
# Simulated customers book a restaurant with the built-in bot, in Chinese.
name: booking-zh

target:
  kind: demo
  options: {confirm: "true"}  # the bot asks before it books

load:
  users: 20
  think: 50ms..150ms

dialogues:
  tasks: tasks.csv            # a row is one customer's goal, a column is a slot
  opening: ["你好", "我想订个餐厅"]
  templates:
    food: ["我想吃{food}", "{food}吧", "有没有{food}"]
    area: ["在{area}", "{area}附近"]
    pricerange: ["{pricerange}一点的", "价位要{pricerange}的"]
  dont_care: ["随便", "都可以"]
  user_types: {guided: 2, checking: 1, random: 1}
  rules:                      # confirm an order that matches the task, or else correct it
    - {when: "要为您预订吗", confirm: "是的", deny: "不对，"}

gates:
  - latency.p99_ms < 500
  - turns.error_rate <= 0.001
  - dialogues.success_rate >= 0.95
