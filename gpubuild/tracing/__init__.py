"""What a step, a plugin or a program really reads, so that its result depends on that."""
