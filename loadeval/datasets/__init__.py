"""Tables, case formats and logs, read as users keep them."""
