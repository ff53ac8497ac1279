"""Swizzling: the addresses of a shared buffer are permuted to avoid bank conflicts."""
