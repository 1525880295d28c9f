"""Were the predictions right, and do the shelves pay? Joins what was served with what followed.

The joins know no transport. The monitor runs them on Kafka, and a standalone service itself.
"""
