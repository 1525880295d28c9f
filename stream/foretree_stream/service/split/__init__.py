"""`serve --split`: the process that owns a request puts it to the shards of all processes."""
