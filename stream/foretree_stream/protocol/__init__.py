"""The messages that clients and services exchange, with their encoding and their limits."""
