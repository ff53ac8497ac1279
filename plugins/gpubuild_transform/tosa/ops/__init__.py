"""The lowering of each TOSA op. A module lists its ops in `RULES`."""
