"""The matmul for targets with TMA and `wgmma`: persistent blocks of producers and consumers."""
