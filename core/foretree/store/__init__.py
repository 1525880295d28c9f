"""The sharded Compact Prediction Tree.

`trie`, `lookup` and `index` are a CPT's three structures, and `tree` joins them. `intake` holds
the rules that turn records into sessions, `shard` owns one tree's memory, and `store` all shards.
"""
