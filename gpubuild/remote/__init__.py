"""Past one machine: a shared cache and an executor. Only a build that has one imports this."""
