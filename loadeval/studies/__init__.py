"""Commands that work on several runs, or on none: compare, capacity and score."""
