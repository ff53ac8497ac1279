"""The command line. A command only parses its flags and calls one operation."""
