"""Scans: loops of the host that store each step of a running sum, maximum or the like."""
