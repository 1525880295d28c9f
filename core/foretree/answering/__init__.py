"""From requests to answers. Every interface goes through `engine.Engine`.

The engine sees the model through `shards.Shards`, whether the shards are in this process or in
several. Importing `requests` does not load numba.
"""
