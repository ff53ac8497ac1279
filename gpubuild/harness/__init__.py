"""Calls a built library's function in a process of its own, for `gpubuild test` and `bench`.

A test bundle holds a copy of this package, so it imports NumPy and nothing else of gpubuild's.
"""
