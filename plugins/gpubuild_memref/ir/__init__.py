"""What the steps share for reading and building IR: indices, affine maps, loops and accesses."""
