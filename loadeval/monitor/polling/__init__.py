"""The sources that ask another program, each on a thread of its own."""
