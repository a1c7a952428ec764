"""The rules by which a valid case is right or wrong. Each says why it is wrong, or nothing."""
