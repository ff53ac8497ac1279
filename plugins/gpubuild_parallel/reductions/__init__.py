"""Which reductions may run in any order, and how many threads share each."""
