"""The cache: a content-addressed store, and what builds keep in it."""
