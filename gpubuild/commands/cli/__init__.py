"""What all commands share: the parser, the shared flags, and the context that each is handed."""
