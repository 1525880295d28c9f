"""The listener for browsers and shops."""
