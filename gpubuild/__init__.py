"""Cargo for MLIR GPU programs. Plugins import `gpubuild.api`; all else is private."""

__version__ = "0.1.0"
