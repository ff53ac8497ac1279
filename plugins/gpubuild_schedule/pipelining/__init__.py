"""Software pipelining and multi-buffering of loops that stage tiles through shared memory."""
