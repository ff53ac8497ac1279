"""Arithmetic, conversions and math functions on scalars."""
