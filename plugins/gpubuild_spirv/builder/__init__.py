"""Building SPIR-V: its binary form, its scalars and control flow, and the layouts of types."""
