"""`kind: openai`: chat completions, with history, a system prompt and tools."""
