"""GB/T 41813.2: the audit of test data, the clause table, and people's ratings."""
