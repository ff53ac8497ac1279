"""Software pipelining and multi-buffering of loops that stage buffers through shared memory."""
