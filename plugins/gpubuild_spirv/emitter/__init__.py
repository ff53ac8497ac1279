"""From the ops of a structured kernel to SPIR-V."""
