"""Plugins: finding them, calling their hooks, and putting what they offer in order."""
