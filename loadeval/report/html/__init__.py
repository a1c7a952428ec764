"""Pages that need no network: one shell, one chart function, and words in two languages."""
