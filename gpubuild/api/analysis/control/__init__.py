"""Control flow: how values pass through regions and calls, and the bounds of loops."""
