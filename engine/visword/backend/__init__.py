"""Where a collection is kept: what one file and many shards both offer."""
