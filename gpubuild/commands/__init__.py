"""A module for each command, with its `add_flags(parser)` and its `run(context)`."""
