"""What a linalg op computes: its loops, its accumulation, and where it gives zeros."""
