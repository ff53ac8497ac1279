"""Buffers: their views, aliases and uses, and the effects of ops on them."""
