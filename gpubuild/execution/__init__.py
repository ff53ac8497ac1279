"""Jobs on this machine: the pool of forked workers, and what happens in each."""
