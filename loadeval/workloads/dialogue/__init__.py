"""The simulated user and the judge of its dialogues. No I/O."""
