"""The shard store."""
