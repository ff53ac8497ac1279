"""From loops as they were written to nests whose iterations can run in parallel."""
