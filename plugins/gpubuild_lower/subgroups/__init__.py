"""Reductions, broadcasts and shuffles across the lanes of a subgroup."""
