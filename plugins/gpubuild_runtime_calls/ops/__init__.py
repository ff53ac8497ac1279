"""The lowering of each kind of host op to calls of the runtime."""
