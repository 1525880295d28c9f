"""The sharded Compact Prediction Tree.

`trie`, `lookup` and `index` are a CPT's three structures, and `tree` joins them. `groups` finds
sessions by visitor, and `editing` changes all of these in step. `intake`, `eviction` and `erasure`
hold the rules by which sessions come and go. `shard` owns one tree's memory, and `store` all the
shards.
"""
