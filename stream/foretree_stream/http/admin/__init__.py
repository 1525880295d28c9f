"""The listener for operators and trusted back ends."""
