"""A reader for each kind of source file. A new kind is a module here, and a line in `parse`."""
