"""The log that every change to a running model goes through."""
