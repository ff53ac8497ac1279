"""From a kernel's operations to code that runs quickly, in the order that they are listed."""
