"""What the users say. Each workload scripts conversations and judges them, with no I/O."""
