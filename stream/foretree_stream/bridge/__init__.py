"""From a user's own topic, however it is keyed, to session records in order.

    source ── Router ──► <prefix>.bridge.<source> ── Sorter ──► <prefix>.sessions

The router brings each visitor's clicks into one lane, a partition of the middle topic. The sorter
holds them there until no earlier click can still come. Each stage is a consumer group that writes
its output and its offsets in one transaction, so processes can come, go and die at any moment.
"""
