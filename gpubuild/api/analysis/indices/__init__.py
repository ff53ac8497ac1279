"""Integers: an index as a polynomial, and its range, bounds and alignment."""
