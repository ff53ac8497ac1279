"""The schedule for attention: a block takes some queries through all keys, a tile at a time."""
