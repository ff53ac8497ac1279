"""Where each buffer lives and for how long, and when the host needs its newest data."""
