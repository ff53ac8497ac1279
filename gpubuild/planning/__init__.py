"""From what the user asked for to jobs. All of it is plain data."""
