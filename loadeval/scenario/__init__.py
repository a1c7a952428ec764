"""The typed scenario, its loading and its error messages."""
