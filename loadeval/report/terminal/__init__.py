"""What is printed while a run is live, and when it has ended."""
