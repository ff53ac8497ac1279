"""The `Engine`, which loads plugins, plans a request and runs its jobs. It knows no command."""
