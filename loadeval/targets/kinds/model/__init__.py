"""What is the same in any language model's answer: its usage, its ending and its tool calls."""
