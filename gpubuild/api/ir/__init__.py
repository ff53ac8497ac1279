"""The lowest layer of the API, which runs no pass. `gpubuild.api.rewrite` makes it public."""
