"""Runs what was built, for `run`, `test`, `bench` and `verify`. A test bundle holds a copy of it.

So it imports nothing else of gpubuild's. `runner` starts processes and matches `// CHECK` lines.
The rest runs in such a process, and calls a library's function on NumPy's arrays.
"""
