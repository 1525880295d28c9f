"""The whole system in one command, with nothing else installed."""
