"""Running jobs: the scheduler in the driver, and what happens in each worker."""
