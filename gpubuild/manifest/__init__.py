"""The manifest: from a TOML file to a checked project."""
