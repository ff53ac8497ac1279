"""Reporters: each reads the events of a command and presents them in its own format."""
