name: booking
target: {kind: demo}
load: {users: 5, think: 100ms, ramp: 1s}
dialogues: {tasks: tasks.csv}
events: {maintenance: [2s..3s]}
gates: [latency.p99_ms < 2000, latency.p50_ms < 1000 in every 2s]
