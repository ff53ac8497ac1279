"""Memref types in their final form: layouts, memory spaces and narrow integers."""
