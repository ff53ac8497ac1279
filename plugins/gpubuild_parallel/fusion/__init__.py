"""Fusion on memrefs: several linalg ops as one kernel."""
