"""What a value depends on: a loop, a thread, or data."""
