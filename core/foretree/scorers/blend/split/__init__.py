"""The steps of `blend` for a model whose shards lie in several processes.

Each process sends a `report` of the windows that it would read. The one that was asked merges
them into a cache of its own, and `scoring` then runs the kernels that a single process uses.
"""
