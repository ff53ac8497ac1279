"""The code of a tiled kernel: copies to shared memory, the main loop and the epilogue."""
