"""PTX as text, and as a tree."""
