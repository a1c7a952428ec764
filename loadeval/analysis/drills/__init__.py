"""Whether the target came back from each drill, and what that cost its users."""
