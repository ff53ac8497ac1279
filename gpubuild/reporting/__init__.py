"""Reporters: each reads the events of a command and tells of them in its own way."""
