"""Lowering the types and ops that no later step takes, before any fold can see them."""
