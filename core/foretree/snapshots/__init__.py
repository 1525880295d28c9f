"""Shards on disk. docs/snapshots.md describes the format."""
