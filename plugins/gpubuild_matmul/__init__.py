"""Tiling matrix products and convolutions through shared memory and registers."""
