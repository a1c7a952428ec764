"""A language model as the judge of a suite or of dialogues. docs/judge.md describes it."""
