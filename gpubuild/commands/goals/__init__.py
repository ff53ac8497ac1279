"""From the artifacts, files and functions that a command names to the goals of a build."""
