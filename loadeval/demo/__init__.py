"""The built-in bot: a real slot-filling service, with faults that can be switched on."""
