"""The plain data that the driver and plugins exchange. Nothing here imports MLIR."""
