"""The steps that a manifest declares: passes, a transform script, or an outside program."""
