"""Finding plugins, and putting what they offer in order."""
