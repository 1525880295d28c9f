"""The steps of `blend` for a model whose shards lie in several processes.

Item ids differ between processes, so `ballots` says in names what each one's shards have to say.
`tally` adds that up, and ranks it with the kernels that a single process uses.
"""
