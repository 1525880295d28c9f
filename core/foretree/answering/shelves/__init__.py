"""Shelves and rankings. `filling` builds a shelf from the `sources` that suit it."""
