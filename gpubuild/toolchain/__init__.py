"""The programs and packages that a build depends on."""
